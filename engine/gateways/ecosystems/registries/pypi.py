"""Python's simple repository API, as JSON or HTML, at the index that uv, Poetry or pip asks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.manifests import pypi, requirement_file
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.registries import addresses, clients, python_settings, waiting
from engine.gateways.ecosystems.registries.addresses import (
    NotListed,
    Unavailable,
    host_of,
    joined,
    variable_for,
)
from engine.gateways.ecosystems.registries.lookups import Lookups, Release
from engine.gateways.ecosystems.tree import Tree, beside
from stores.formats import limits
from stores.record import Json

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class PythonIndex:
    def __init__(self, tree: Tree, manifest: str) -> None:
        self._is_pips = not manifest.endswith(pypi.MANIFEST)
        if self._is_pips:
            self._is_uvs = "uv pip compile" in requirement_file.parse(tree, manifest).header
        else:
            self._is_uvs = beside(manifest, "uv.lock") in tree.files
        self._uv = python_settings.UvSettings(tree, manifest)
        of_uv, of_pip = self._uv.indexes, python_settings.pip_indexes()
        is_pips_alone = self._is_pips and not self._is_uvs
        self._configured = [*of_pip, *of_uv] if is_pips_alone else [*of_uv, *of_pip]
        self._extras = [it.url for it in of_pip if is_pips_alone and not it.default]
        self._installed = _python_on_path() if self._is_pips else ""
        folder = f"{python_settings.config_folder()}/pypoetry"
        poetry = addresses.user_folder("POETRY_CONFIG_DIR", folder)
        self._poetry_logins = addresses.toml_of(poetry / "auth.toml").get("http-basic", {})

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """As pip does, it takes them from every index that has the package."""
        main, *others = dependency.source.split("\n")
        found: list[Release] = []
        absent = None
        # A folder among the extra ones holds local builds, which are not upgrades to propose.
        extras = (it for it in (*others, *self._extras) if not it.startswith(("file:", "/", ".")))
        for source in dict.fromkeys([main, *extras]):
            index, login = self._serving(_expanded(source) if self._is_pips else source)
            url = joined(index, f"{canonicalize_name(dependency.package)}/")
            try:
                listed = await lookups.get(url, _parse, login, _ACCEPT)
            except NotListed as error:
                absent = error
                continue
            cutoff = self._uv.cutoff(dependency.package, index) if self._is_uvs else None
            found += cutoff.applied(listed) if cutoff else listed
        if absent and not found:
            raise absent
        return list(self._installable(dependency, found))

    def _installable(self, dependency: Dependency, found: Sequence[Release]) -> Iterator[Release]:
        """One that needs a newer Python than the project does is of use only if uv can fork."""
        runtime, locked = dependency.runtime or self._installed, dependency.locked
        current = [each for each in found if versions.is_same(Ecosystem.PYPI, each.version, locked)]
        needs = [runtime, *(each.requires for each in current)]
        oldest = versions.ascending(Ecosystem.PYPI, map(_oldest_python, needs))[-1]
        forks = self._is_uvs and not self._is_pips and self._uv.forks
        for each in found:
            needed = _oldest_python(each.requires)
            if not runtime or not versions.is_below(Ecosystem.PYPI, oldest, needed):
                yield each
            elif forks and _reaches(runtime, needed):
                yield each.but(forks=True)

    def _serving(self, source: str) -> tuple[str, str | None]:
        """The lockfile's index, unless that is the public one and the user has a mirror of it."""
        url, _, name = source.partition("#")
        public = addresses.joined(addresses.public_root("pypi"), "simple")
        if not url or host_of(url) == host_of(public):
            url = next((index.url for index in self._configured if index.default), url or public)
        saved = self._poetry_logins.get(name, {})
        logins = [
            *(index.login for index in self._configured if index.is_at(url)),
            python_settings.login_from(f"POETRY_HTTP_BASIC_{variable_for(name)}"),
            addresses.basic(saved.get("username"), saved.get("password")),
        ]
        return url, next(filter(None, logins), None)


def _expanded(url: str) -> str:
    return re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1], found[0]), url)


def _python_on_path() -> str:
    """As a constraint. It is what pip installs for, where the project names no other."""
    with suppress(Unavailable):
        if found := re.search(r"\d+\.\d+\.\d+", clients.ask_now(("python3", "--version"), {})):
            return f">={found[0]}"
    return ""


def _reaches(runtime: str, python: str) -> bool:
    """Whether it admits that Python, or a later one than an exclusion such as `!=3.10.*`."""
    major, minor, *_ = [*python.split("."), "0"]
    tried = (python, f"{python}.1", f"{major}.{int(minor) + 1}")
    return any(ranges.covers(Ecosystem.PYPI, runtime, each) for each in tried)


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
        uploads = filter(None, (waiting.instant(file.get("upload-time")) for file in offered))
        published = min(uploads, default=None)
        yield Release(version=version, withdrawn=yanked, requires=requires, published=published)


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
                    "upload-time": given.get("data-upload-time"),
                }
            )
