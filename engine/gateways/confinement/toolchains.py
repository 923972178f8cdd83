"""The owner's compilers and interpreters, wherever they are installed, and none of their logins."""

import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.confinement.layout import is_inside

_MANAGERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "PYENV_ROOT": (".pyenv", ()),
    "NVM_DIR": (".nvm", ()),
    "RUSTUP_HOME": (".rustup", ()),
    "UV_PYTHON_INSTALL_DIR": (".local/share/uv/python", ()),
    "UV_TOOL_DIR": (".local/share/uv/tools", ()),
    "PIPX_HOME": (".local/share/pipx", ("venvs", "shared")),
    "ASDF_DATA_DIR": (".asdf", ()),
    "MISE_DATA_DIR": (".local/share/mise", ()),
    "FNM_DIR": (".local/share/fnm", ()),
    "VOLTA_HOME": (".volta", ()),
    "RBENV_ROOT": (".rbenv", ()),
    "SDKMAN_DIR": (".sdkman", ("candidates",)),
    "MIX_HOME": (".mix", ()),
    "JAVA_HOME": ("", ()),
    "GOROOT": ("", ()),
    "ANDROID_HOME": ("", ()),
    "HOMEBREW_PREFIX": ("", ("bin", "Cellar", "include", "lib", "opt", "share")),
}
"""By the variable that moves it: its usual place in the home, and its parts if not all of it."""
VARIABLES = (*_MANAGERS, "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")
_IN_THE_HOME = (".tool-versions", ".python-version", ".local/pipx/venvs", ".local/pipx/shared")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""Not `share` or `etc`, nor the folder itself: that is where logins are kept."""
_WHOLE_IF_IT_HAS = ("conda-meta", "pkg/tool", "jmods")
"""Installations that need the rest: conda's, Go's and Java's."""


def toolchains(
    environment: Mapping[str, str], system: Collection[Path], unvetted: Collection[Path]
) -> list[Path]:
    """Those outside `system`. Nothing in `unvetted` is followed, as a change may have made it."""

    def is_wanted(path: Path) -> bool:
        return path.is_absolute() and not is_inside(path, [*system, *unvetted])

    home = Path.home()
    found = [home / name for name in _IN_THE_HOME]
    found += map(Path, hook_store(environment).values())
    for variable, (usual, parts) in _MANAGERS.items():
        if root := environment.get(variable) or (usual and home / usual):
            found += [Path(root, part) for part in parts or ("",)]
    for folder in filter(is_wanted, map(Path, dict.fromkeys(os.get_exec_path(environment)))):
        found += _installation(folder)
        for program in dict.fromkeys(_linked_from(folder)):
            found += installation_of(Path(program))
    for prefix in {sys.prefix, sys.base_prefix}:
        found += _installation(Path(prefix, "bin"))
    there = (path for path in dict.fromkeys(found) if os.path.exists(path) and is_wanted(path))
    return [path for path in there if not is_inside(path.resolve(), unvetted)]


def hook_store(environment: Mapping[str, str]) -> dict[str, str]:
    """The hooks that pre-commit has installed, since a confined one has no network to fetch any."""
    cache = Path(environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    store = Path(environment.get("PRE_COMMIT_HOME") or cache / "pre-commit")
    return {"PRE_COMMIT_HOME": str(store)} if store.is_dir() else {}


def files_of(argv: Sequence[str]) -> list[Path]:
    """What a command needs in sight: its program's installation, and any script that it names."""
    scripts = (Path(word) for word in argv[1:] if os.path.isabs(word) and os.path.isfile(word))
    return [*installation_of(Path(argv[0])), *scripts]


def installation_of(program: Path) -> list[Path]:
    """What it needs to run: the file, and the rest of a package that has a `bin`."""
    found = []
    for path in {program, program.resolve()}:
        found += _installation(path.parent) if path.parent.name == "bin" else [path]
    return found


def _installation(programs: Path) -> list[Path]:
    prefix = programs.parent
    if programs.name != "bin" or prefix == Path.home():
        return [programs]
    if any(os.path.exists(prefix / sign) for sign in _WHOLE_IF_IT_HAS):
        return [prefix]
    return [programs, *(prefix / name for name in _BESIDE_BIN)]


def _linked_from(folder: Path) -> Iterator[str]:
    """An installer often puts only a link on the PATH."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_symlink() and entry.is_file() and os.access(entry, os.X_OK):
                yield os.path.normpath(os.path.join(folder, os.readlink(entry)))
