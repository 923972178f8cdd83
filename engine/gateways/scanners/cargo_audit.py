"""cargo audit. Its warnings, such as that a crate is unmaintained, are not vulnerabilities."""

import re

from engine.gateways.scanners.common import Scan, at, nearest_fix, other_names, read_report
from stores.record import Record
from stores.reports.advisories import Vulnerability

_LOWER_BOUND = re.compile(r"(?:^|,)\s*(?:>=|[=^~])?\s*(\d[^\s,]*)")


class _Vulnerability(Record):
    id: str = at("advisory", "id")
    aliases: tuple[str, ...] = at("advisory", "aliases", default=())
    package: str = at("package", "name")
    version: str = at("package", "version")
    patched: tuple[str, ...] = at("versions", "patched", default=())
    """Requirements, such as `>=0.9.1, <1.0.0`."""


class _Report(Record):
    found: tuple[_Vulnerability, ...] = at("vulnerabilities", "list")


async def audit(site: Scan) -> list[Vulnerability]:
    finished = await site.run("cargo", "audit", "--json")
    report = read_report("cargo audit", finished, _Report)
    return [
        Vulnerability(
            cve=each.id,
            package=each.package,
            version=each.version,
            fix_version=nearest_fix(site.ecosystem, each.version, _starts(each.patched)),
            aliases=other_names(each.id, each.aliases),
        )
        for each in report.found
    ]


def _starts(requirements: tuple[str, ...]) -> list[str]:
    bounds = (bound for patched in requirements for bound in _LOWER_BOUND.findall(patched))
    return [bound + ".0" * (2 - bound.count(".")) for bound in bounds]
