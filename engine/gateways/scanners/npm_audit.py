"""npm audit, on `package-lock.json` alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from pydantic import Field, ValidationError

from engine.gateways.ecosystems.manifests import npm
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.ranges import covers
from engine.gateways.scanners.common import (
    Scan,
    ScanError,
    at,
    content_of,
    nearest_fix,
    other_names,
    read_report,
)
from stores.record import Record
from stores.reports.advisories import Vulnerability

# Set to be offline, npm reports a clean tree without asking. Under NODE_ENV it skips part of it.
_ARGUMENTS = (
    *("--json", "--offline=false", "--package-lock", "--package-lock-only"),
    *("--include=dev", "--include=optional", "--include=peer"),
)


class _Advisory(Record):
    source: int | str
    url: str | None = None
    severity: str | None = None
    range: str


class _Fix(Record):
    name: str
    version: str


class _Vulnerable(Record):
    name: str
    via: tuple[_Advisory | str, ...]
    """A name stands for a dependency, which has the advisory under its own entry."""
    fix: _Fix | bool = Field(False, alias="fixAvailable")


class _Report(Record):
    vulnerabilities: Mapping[str, _Vulnerable]


class _Fault(Record):
    message: str = ""
    summary: str = at("error", "summary", default="")


async def audit(site: Scan) -> list[Vulnerability]:
    finished = await site.run("npm", "audit", *_ARGUMENTS)
    output = content_of(finished.stdout)
    with suppress(ValidationError):
        fault = _Fault.model_validate_json(output)
        if said := fault.message or fault.summary:
            raise ScanError(f"npm audit failed: {said}")
    report = read_report("npm audit", finished, _Report, output)
    locked = await site.locked(npm)
    return [found for each in report.vulnerabilities.values() for found in _findings(each, locked)]


def _findings(package: _Vulnerable, locked: Mapping[str, Sequence[str]]) -> Iterator[Vulnerability]:
    present = locked.get(package.name, ())
    for advisory in package.via:
        if isinstance(advisory, str):
            continue
        ghsa = re.search(r"GHSA(-\w{4}){3}", advisory.url or "")
        name = ghsa[0] if ghsa else str(advisory.source)
        found = Vulnerability(
            cve=name,
            package=package.name,
            severity=advisory.severity,
            vulnerable_range=advisory.range,
            aliases=other_names(name, [str(advisory.source)]),
        )
        affected = [
            found.but(version=it) for it in present if covers(Ecosystem.NPM, advisory.range, it)
        ]
        yield from (_with_fix(each, package.fix, locked) for each in affected or [found])


def first_unaffected(found: Vulnerability) -> str | None:
    """Where the advisory's range ends, if it says."""
    bounds = re.findall(r"<\s*(\d\S*)", found.vulnerable_range or "")
    return nearest_fix(Ecosystem.NPM, found.version or "", bounds)


def _with_fix(
    found: Vulnerability, fix: _Fix | bool, locked: Mapping[str, Sequence[str]]
) -> Vulnerability:
    if fix is False:
        return found
    if fix is True:  # Within the declared ranges.
        return found.but(fix_version=first_unaffected(found), fix_command="npm audit fix")
    found = found.but(fix_version=fix.version, fix_command="npm audit fix --force")
    if fix.name == found.package:
        return found
    return found.but(
        fix_package=fix.name, fix_package_version=next(iter(locked.get(fix.name, ())), None)
    )
