"""OWASP Dependency-Check, as the project's Gradle build configures it. It names no fixes."""

import asyncio

from packageurl import PackageURL
from pydantic import Field

from engine.gateways.scanners.common import Scan, ScanError, at, content_of, failure, read_report
from stores.record import Record
from stores.reports.advisories import Vulnerability

_TASK = ("dependencyCheckAggregate", "--rerun", "--no-parallel", "--no-daemon")
_REPORTS = (
    "build/reports/dependency-check-report.json",
    "build/reports/dependency-check/dependency-check-report.json",
)
_AN_HOUR = 3600


class _Identifier(Record):
    id: str


class _Vulnerability(Record):
    name: str
    severity: str = ""


class _Dependency(Record):
    file_name: str = Field(alias="fileName")
    packages: tuple[_Identifier, ...] = ()
    vulnerabilities: tuple[_Vulnerability, ...] = ()


class _Fault(Record):
    message: str = at("exception", "message")


class _Report(Record):
    dependencies: tuple[_Dependency, ...]
    faults: tuple[_Fault, ...] = at("scanInfo", "analysisExceptions", default=())


async def audit(site: Scan) -> list[Vulnerability]:
    # A process, so that a replay does not delete the new report.
    await site.run("rm", "-f", *_REPORTS)
    finished = await site.run("./gradlew", *_TASK, timeout=_AN_HOUR)
    written = next((path for it in _REPORTS if (path := site.lockfile.parent / it).exists()), None)
    if written is None:
        how = "without a JSON report; add JSON to its formats" if finished.ok else ""
        raise failure("Dependency-Check", finished, how)
    content = await asyncio.to_thread(content_of, written)
    report = await asyncio.to_thread(read_report, "Dependency-Check", finished, _Report, content)
    findings = [_finding(each, it) for each in report.dependencies for it in each.vulnerabilities]
    if report.faults:
        raise ScanError(f"Dependency-Check: {report.faults[0].message}", findings)
    if not finished.ok and not findings:  # Only `failBuildOnCVSS` excuses a failed build.
        raise failure("Dependency-Check", finished)
    return findings


def _finding(dependency: _Dependency, found: _Vulnerability) -> Vulnerability:
    finding = Vulnerability(
        cve=found.name, package=dependency.file_name, severity=found.severity.lower() or None
    )
    for url in (
        PackageURL.from_string(it.id) for it in dependency.packages if it.id.startswith("pkg:")
    ):
        name = ":".join(filter(None, [url.namespace, url.name]))
        return finding.but(package=name, version=url.version)
    return finding
