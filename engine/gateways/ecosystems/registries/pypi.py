"""Python's simple repository API, as JSON or HTML, at the index that uv, Poetry or pip asks."""

import configparser
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries import addresses
from engine.gateways.ecosystems.registries.addresses import (
    Unavailable,
    host_of,
    joined,
    setting,
    variable_for,
)
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree, beside
from stores.formats import limits
from stores.record import Json

_PIP_KEYS = ("index-url", "index_url")
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


@dataclass(frozen=True)
class _Index:
    url: str = field(repr=False)
    default: bool = False
    name: str = ""

    @property
    def login(self) -> str | None:
        return addresses.login_in(self.url) or _login_from(f"UV_INDEX_{variable_for(self.name)}")


class PythonIndex:
    def __init__(self, tree: Tree, manifest: str) -> None:
        folder = addresses.user_folder("XDG_CONFIG_HOME", "~/.config")
        of_uv = [
            tree.toml(beside(manifest, "uv.toml")) or tree.toml(manifest).get("tool", {}).get("uv"),
            addresses.toml_of(addresses.user_folder("UV_CONFIG_FILE", f"{folder}/uv/uv.toml")),
            addresses.toml_of(Path("/etc/uv/uv.toml")),
        ]
        configured = [
            *_from_uv_variables(),
            *(index for settings in of_uv for index in _from_uv(settings or {})),
            *_from_pip(folder),
        ]
        poetry = addresses.user_folder("POETRY_CONFIG_DIR", f"{folder}/pypoetry")
        self._poetry_logins = addresses.toml_of(poetry / "auth.toml").get("http-basic", {})
        self._configured = [index for index in configured if index.url]

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """Without those that need a newer Python than the project does, which it cannot lock."""
        index, login = self._serving(dependency.source)
        url = joined(index, f"{canonicalize_name(dependency.package)}/")
        found = await lookups.get(url, _parse, login, _ACCEPT)
        locked = dependency.locked
        current = [each for each in found if versions.is_same(Ecosystem.PYPI, each.version, locked)]
        needs = [dependency.runtime, *(each.requires for each in current)]
        oldest = versions.ascending(Ecosystem.PYPI, map(_oldest_python, needs))[-1]
        return [
            each
            for each in found
            if not dependency.runtime
            or not versions.is_below(Ecosystem.PYPI, oldest, _oldest_python(each.requires))
        ]

    def _serving(self, source: str) -> tuple[str, str | None]:
        """The lockfile's index, unless that is the public one and the user has a mirror of it."""
        url, _, name = source.partition("#")
        public = addresses.joined(addresses.public_root("pypi"), "simple")
        if not url or host_of(url) == host_of(public):
            url = next((index.url for index in self._configured if index.default), url or public)
        saved = self._poetry_logins.get(name, {})
        logins = [
            *(index.login for index in self._configured if _place(index.url) == _place(url)),
            _login_from(f"POETRY_HTTP_BASIC_{variable_for(name)}"),
            addresses.basic(saved.get("username"), saved.get("password")),
        ]
        return url, next(filter(None, logins), None)


def _from_uv_variables() -> Iterator[_Index]:
    others = f"{setting('UV_INDEX')} {setting('UV_EXTRA_INDEX_URL')}".split()
    for position, stated in enumerate([setting("UV_DEFAULT_INDEX", "UV_INDEX_URL"), *others]):
        name, _, url = stated.partition("=")
        named = url and ":" not in name
        yield _Index(url, position == 0, name) if named else _Index(stated, position == 0)


def _from_uv(settings: Json) -> Iterator[_Index]:
    for index in settings.get("index", []):
        yield _Index(index["url"], index.get("default", False), index.get("name", ""))
    yield _Index(settings.get("index-url", ""), default=True)
    yield from map(_Index, settings.get("extra-index-url", []))


def _from_pip(folder: Path) -> Iterator[_Index]:
    yield _Index(setting("PIP_INDEX_URL"), default=True)
    files = [setting("PIP_CONFIG_FILE"), f"{folder}/pip/pip.conf", "~/.pip/pip.conf"]
    files += ["~/Library/Application Support/pip/pip.conf", "/etc/pip.conf"]
    for path in [] if files[0] == os.devnull else [Path(name).expanduser() for name in files]:
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(addresses.text_of(path))
        except configparser.Error:
            raise Unavailable(f"{path} cannot be read as pip's configuration") from None
        for section, key in ((s, k) for s in ("install", "global") for k in _PIP_KEYS):
            yield _Index(parser.get(section, key, fallback=""), default=True)


def _login_from(prefix: str) -> str | None:
    return addresses.basic(setting(f"{prefix}_USERNAME"), setting(f"{prefix}_PASSWORD"))


def _place(url: str) -> tuple[str, str, str]:
    return urlsplit(url).scheme, host_of(url), urlsplit(url).path.rstrip("/")


@lru_cache(maxsize=1024)
def _oldest_python(constraint: str) -> str:
    """The lowest version that it names and admits. As in uv, an upper bound is of no account."""
    named = versions.ascending(Ecosystem.PYPI, re.findall(r"\d+(?:\.\d+)*", constraint))
    with suppress(ValueError):
        accepts = ranges.read(Ecosystem.PYPI, constraint)
        if not accepts("0"):
            return next((each for each in named if accepts(each) or accepts(f"{each}.1")), "0")
    return "0"


def _parse(page: bytes) -> Iterator[Release]:
    files = (
        limits.load_json(page)["files"] if page.lstrip().startswith(b"{") else _Links(page).files
    )
    by_version: dict[str, list[Json]] = defaultdict(list)
    for file in files:
        name = file["filename"]
        with suppress(ValueError):  # Eggs, installers and versions from before PEP 440.
            parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
            by_version[str(parse(name)[1])].append(file)
    for version, offered in by_version.items():
        yanked = all(file.get("yanked") for file in offered)
        requires = offered[0].get("requires-python") or ""
        yield Release(version=version, withdrawn=yanked, requires=requires)


class _Links(HTMLParser):
    def __init__(self, page: bytes) -> None:
        super().__init__()
        self.files: list[Json] = []
        self.feed(page.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if tag == "a" and (address := given.get("href")):
            self.files.append(
                {
                    "filename": unquote(urlsplit(address).path).rpartition("/")[2],
                    "yanked": "data-yanked" in given,
                    "requires-python": given.get("data-requires-python"),
                }
            )
