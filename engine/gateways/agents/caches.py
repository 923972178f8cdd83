"""Somewhere for package managers to write, since a sandbox makes the owner's home read-only.

Opening up the owner's own caches instead would let an agent plant code that the owner's next
build runs.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class _Cache:
    variable: str
    folder: str
    # Some tools keep settings where they keep downloads. Links bring these along from the
    # folder that the owner uses, so that a private registry still works.
    usual_place: str = ""
    linked: tuple[str, ...] = ()


_CACHES = (
    _Cache("XDG_CACHE_HOME", "xdg", ".cache", ("ms-playwright", "Cypress")),
    _Cache("PIP_CACHE_DIR", "pip"),
    _Cache("UV_CACHE_DIR", "uv"),
    _Cache("POETRY_CACHE_DIR", "poetry"),
    _Cache("npm_config_cache", "npm"),
    _Cache("PNPM_HOME", "pnpm"),
    _Cache("YARN_GLOBAL_FOLDER", "yarn"),
    _Cache("BUN_INSTALL_CACHE_DIR", "bun"),
    _Cache("DENO_DIR", "deno"),
    _Cache("CARGO_HOME", "cargo", ".cargo", ("config.toml", "config", "credentials.toml")),
    _Cache("GOPATH", "go"),
    _Cache("GOMODCACHE", "go-modules"),
    _Cache("GOCACHE", "go-build"),
    _Cache("GRADLE_USER_HOME", "gradle", ".gradle", ("gradle.properties", "init.gradle", "init.d")),
    _Cache("HEX_HOME", "hex", ".hex", ("hex.config",)),
    _Cache("NUGET_PACKAGES", "nuget"),
    _Cache("COMPOSER_CACHE_DIR", "composer"),
    _Cache("CCACHE_DIR", "ccache"),
    _Cache("CLANG_MODULE_CACHE_PATH", "clang"),
)


def cache_variables(root: Path) -> dict[str, str]:
    """Of the tools that keep no settings there, and so can do without the owner's."""
    plain = (it for it in _CACHES if it.usual_place in ("", ".cache"))
    return {cache.variable: str(root / cache.folder) for cache in plain}


def prepare_caches(root: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Make the folders, and return the variables that lead each tool to its own."""
    for cache in _CACHES:
        (root / cache.folder).mkdir(parents=True, exist_ok=True)
        owners = Path(environment.get(cache.variable) or Path.home() / cache.usual_place)
        for name in cache.linked:
            if (owners / name).exists():
                with suppress(FileExistsError):
                    (root / cache.folder / name).symlink_to(owners / name)
    return {cache.variable: str(root / cache.folder) for cache in _CACHES}
