"""npm overrides that hold a package at a version known to be vulnerable."""

import re
from collections.abc import Iterator, Sequence

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.tags import Ecosystem
from engine.gateways.scanners.site import covers
from stores import limits
from stores.advisories import Finding

# A key may name its parents, as in `a>b` or `**/b`, and the versions that it applies to.
_PACKAGE = re.compile(r"((?:@[\w.-]+/)?[\w.-]+)(?:@[^/@]*)?$")


def vulnerable_pins(manifest: bytes, findings: Sequence[Finding]) -> set[str]:
    try:
        document = dict(limits.load_json(manifest))
        tables = [document.get("overrides"), document.get("resolutions")]
        tables.append(dict(document.get("pnpm", {})).get("overrides"))
    except (ValueError, TypeError):  # No package manager will act on it either.
        return set()
    return {
        f"{found.cve} by overriding {package} to {version}"
        for table in tables
        for package, version in _pins(table)
        for found in findings
        if found.ecosystem in (None, Ecosystem.NPM)
        and found.package == package
        and _affects(found, version)
    }


def _pins(table: object, parent: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        named = _PACKAGE.search(re.split(r">(?=[@a-z])", key)[-1])
        package = parent if key == "." or named is None else named[1]
        if isinstance(value, str):
            yield package, value.strip().lstrip("=v")
        yield from _pins(value, package)


def _affects(found: Finding, version: str) -> bool:
    if found.vulnerable_range:
        return covers(Ecosystem.NPM, found.vulnerable_range, version)
    since = versions.is_below(Ecosystem.NPM, found.version or "", version)
    unfixed = versions.is_below(Ecosystem.NPM, version, found.fix_version or "")
    return version == found.version or (since and unfixed)
