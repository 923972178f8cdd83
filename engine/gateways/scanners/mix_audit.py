"""mix_audit, which a Mix project has as a dependency of its own."""

from engine.gateways.scanners.common import (
    Scan,
    ScanError,
    at,
    content_of,
    failure,
    nearest_fix,
    read_report,
)
from stores.disk.files import last_text
from stores.record import Record
from stores.reports.advisories import Vulnerability


class _Vulnerability(Record):
    id: str = at("advisory", "id")
    severity: str | None = at("advisory", "severity", default=None)
    fixes: tuple[str | None, ...] | None = at("advisory", "first_patched_versions", default=None)
    package: str = at("dependency", "package")
    version: str = at("dependency", "version")


class _Report(Record):
    vulnerabilities: tuple[_Vulnerability, ...]


async def audit(site: Scan) -> list[Vulnerability]:
    if b"mix_audit" not in content_of(site.lockfile):
        raise ScanError("mix_audit is not among its dependencies")
    # Without the check, Mix would bring a stale lockfile up to date and that would be audited.
    fetched = await site.run("mix", "deps.get", "--check-locked")
    if not fetched.ok:
        raise failure("mix deps.get", fetched)
    finished = await site.run("mix", "deps.audit", "--format=json")
    # It passes a project against no advisories at all if git cannot fetch them.
    if "fatal:" in last_text(finished.stderr, 1 << 16):
        raise failure("mix deps.audit", finished, "without its advisories")
    # The report is one line, after whatever Mix said while compiling.
    lines = [it for it in content_of(finished.stdout).splitlines() if it.startswith(b"{")]
    report = read_report("mix deps.audit", finished, _Report, lines[-1] if lines else b"")
    return [
        Vulnerability(
            cve=each.id,
            package=each.package,
            severity=each.severity,
            version=each.version,
            fix_version=nearest_fix(site.ecosystem, each.version, filter(None, each.fixes or ())),
        )
        for each in report.vulnerabilities
    ]
