"""pip-audit, given the lockfile's pins so that it neither installs nor looks at an environment."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from engine.gateways.ecosystems.manifests import pypi, requirements
from engine.gateways.scanners.common import Scan, ScanError, nearest_fix, other_names, read_report
from stores.disk.files import write_atomically
from stores.record import Record
from stores.reports.advisories import Vulnerability


class _Vulnerability(Record):
    id: str
    fix_versions: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


class _Dependency(Record):
    name: str
    version: str = ""
    vulns: tuple[_Vulnerability, ...] = ()
    skip_reason: str | None = None


class _Report(Record):
    dependencies: tuple[_Dependency, ...]


async def audit(site: Scan) -> list[Vulnerability]:
    installed = (folder / ".venv/bin/pip-audit" for folder in site.owners_folders)
    tool = next((str(path) for path in installed if os.access(path, os.X_OK)), "pip-audit")
    audited: list[_Dependency] = []
    locked = await site.locked(pypi if site.lockfile.name in pypi.LOCKFILES else requirements)
    for number, pins in enumerate(_requirement_files(locked)):
        path = site.scratch / f"requirements-{number}.txt"
        await asyncio.to_thread(write_atomically, path, pins.encode())
        finished = await site.run(
            *(tool, "--format=json", "--progress-spinner=off", "--no-deps", "--disable-pip"),
            *("--requirement", str(path)),
        )
        report = read_report("pip-audit", finished, _Report)
        audited += report.dependencies
    # A private package is unknown to the service. If all are, it is the service that is amiss.
    if audited and all(each.skip_reason for each in audited):
        raise ScanError(f"pip-audit skipped every package: {audited[0].skip_reason}")
    return [
        Vulnerability(
            cve=found.id,
            package=each.name,
            version=each.version,
            fix_version=nearest_fix(site.ecosystem, each.version, found.fix_versions),
            aliases=other_names(found.id, found.aliases),
        )
        for each in audited
        for found in each.vulns
    ]


def _requirement_files(locked: Mapping[str, Sequence[str]]) -> list[str]:
    """A lockfile may hold a version of a package for each platform, and a file only one."""
    # Advisories know a release, and not its local build such as `+cpu`.
    pins = (
        sorted({f"{name}=={version.partition('+')[0]}\n" for version in held})
        for name, held in locked.items()
    )
    return ["".join(layer) for layer in zip_longest(*pins, fillvalue="")]
