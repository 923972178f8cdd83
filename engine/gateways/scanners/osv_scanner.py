"""osv-scanner 2, for the lockfiles that have no auditor of their own."""

from collections.abc import Iterator, Mapping

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.scanners.common import Scan, nearest_fix, other_names, read_report
from stores.record import Record
from stores.reports.advisories import Vulnerability


class _Package(Record):
    name: str = ""
    version: str = ""


class _Event(Record):
    fixed: str | None = None


class _Range(Record):
    events: tuple[_Event, ...] = ()


class _Affected(Record):
    package: _Package = _Package()
    ranges: tuple[_Range, ...] = ()


class _Vulnerability(Record):
    id: str
    aliases: tuple[str, ...] | None = None
    affected: tuple[_Affected, ...] = ()
    database_specific: Mapping[str, object] = {}


class _Group(Record):
    """One advisory, as several databases record it."""

    ids: tuple[str, ...]


class _Audited(Record):
    package: _Package
    vulnerabilities: tuple[_Vulnerability, ...] = ()
    groups: tuple[_Group, ...] = ()


class _Source(Record):
    packages: tuple[_Audited, ...] = ()


class _Report(Record):
    results: tuple[_Source, ...] | None


async def audit(site: Scan) -> list[Vulnerability]:
    arguments = ("scan", "source", "--format", "json", "--lockfile", site.lockfile.name)
    finished = await site.run("osv-scanner", *arguments)
    report = read_report("osv-scanner", finished, _Report)
    packages = (each for source in report.results or () for each in source.packages)
    return [found for each in packages for found in _findings(site.ecosystem, each)]


def _findings(ecosystem: Ecosystem, audited: _Audited) -> Iterator[Vulnerability]:
    leaders = {id_: group.ids[0] for group in audited.groups for id_ in group.ids}
    grouped: dict[str, list[_Vulnerability]] = {}
    for each in audited.vulnerabilities:
        grouped.setdefault(leaders.get(each.id, each.id), []).append(each)
    for name, records in grouped.items():
        fixes = filter(None, (_fix(ecosystem, audited.package, each) for each in records))
        rated = filter(None, (each.database_specific.get("severity") for each in records))
        names = [alias for each in records for alias in (each.id, *(each.aliases or ()))]
        fix = next(reversed(versions.ascending(ecosystem, fixes)), None)
        yield Vulnerability(
            cve=name,
            package=audited.package.name,
            severity=str(next(rated, "")).lower() or None,
            version=_as_locked(ecosystem, audited.package.version),
            fix_version=fix and _as_locked(ecosystem, fix),
            aliases=other_names(name, names),
        )


def _as_locked(ecosystem: Ecosystem, version: str) -> str:
    """OSV writes Go's versions without their `v`."""
    return f"v{version}" if ecosystem is Ecosystem.GO and version[:1].isdigit() else version


def _fix(ecosystem: Ecosystem, package: _Package, record: _Vulnerability) -> str | None:
    fixes = (
        event.fixed
        for affected in record.affected
        if canonical(ecosystem, affected.package.name) == canonical(ecosystem, package.name)
        for span in affected.ranges
        for event in span.events
    )
    return nearest_fix(ecosystem, package.version, filter(None, fixes))
