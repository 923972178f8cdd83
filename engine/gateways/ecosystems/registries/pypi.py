"""Python's simple repository API, as JSON or as HTML."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

from engine.gateways.ecosystems import ranges, versions
from engine.gateways.ecosystems.inventory import Dependency
from engine.gateways.ecosystems.registries.addresses import joined
from engine.gateways.ecosystems.registries.cache import Release
from engine.gateways.ecosystems.registries.lookups import Lookups
from engine.gateways.ecosystems.registries.python_indexes import Indexes
from engine.gateways.ecosystems.tags import Ecosystem
from engine.gateways.ecosystems.tree import Tree
from stores import limits
from stores.record import Json

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class PythonIndex:
    def __init__(self, tree: Tree, manifest: str) -> None:
        self._indexes = Indexes.read(tree, manifest)

    async def releases(self, dependency: Dependency, lookups: Lookups) -> list[Release]:
        """Without those that need a newer Python than the project does, which it cannot lock."""
        index, login = self._indexes.serving(dependency.source)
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
