"""cargo audit. Its warnings, such as that a crate is unmaintained, are not vulnerabilities."""

import re

from pydantic import Field

from engine.gateways.scanners.common import Scan, content_of, nearest_fix, other_names, read_report
from stores.record import Record
from stores.reports.advisories import Vulnerability

_LOWER_BOUND = re.compile(r"(?:^|,)\s*(?:>=|[=^~])?\s*(\d[^\s,]*)")


class _Advisory(Record):
    id: str
    aliases: tuple[str, ...] = ()


class _Versions(Record):
    patched: tuple[str, ...] = ()
    """Requirements, such as `>=0.9.1, <1.0.0`."""


class _Package(Record):
    name: str
    version: str


class _Vulnerability(Record):
    advisory: _Advisory
    versions: _Versions
    package: _Package


class _Vulnerabilities(Record):
    found: tuple[_Vulnerability, ...] = Field(alias="list")


class _Report(Record):
    vulnerabilities: _Vulnerabilities


async def audit(site: Scan) -> list[Vulnerability]:
    finished = await site.run("cargo", "audit", "--json")
    report = read_report("cargo audit", finished, _Report, content_of(finished.stdout))
    return [
        Vulnerability(
            cve=each.advisory.id,
            package=each.package.name,
            version=each.package.version,
            fix_version=nearest_fix(site.ecosystem, each.package.version, _starts(each.versions)),
            aliases=other_names(each.advisory.id, each.advisory.aliases),
        )
        for each in report.vulnerabilities.found
    ]


def _starts(versions: _Versions) -> list[str]:
    bounds = (bound for patched in versions.patched for bound in _LOWER_BOUND.findall(patched))
    return [bound + ".0" * (2 - bound.count(".")) for bound in bounds]
