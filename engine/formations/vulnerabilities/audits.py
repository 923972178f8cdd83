"""Whether the last release has an advisory, and whether trunk still does.

A scan that ran outweighs what was reported. Where none could, the report stands.
"""

from collections.abc import Sequence
from contextlib import suppress

from engine.change.payloads import UNKNOWN, ProjectChangesPushed
from engine.change.requests import RunRequested
from engine.change.stages.prepare import ChooseBase
from engine.core import Observer, Outcome, StepContext
from engine.formations.releases.payloads import RELEASE
from engine.formations.releases.published import Tags
from engine.formations.supply_chain.auditing import audit_commit
from engine.formations.vulnerabilities.detecting import same_upgrade
from engine.formations.vulnerabilities.payloads import (
    MainBranchAudited,
    ReleaseTagAudited,
    VulnerabilityDetected,
)
from engine.gateways.git import GitError, Repository, origin, tagging
from engine.landing.workspace import Workspace
from stores.advisories import Finding, ProjectScan

_Cause = VulnerabilityDetected | ProjectChangesPushed


class ChooseRemediationBase(ChooseBase):
    name = "Choose Remediation Base"
    sinks_on = (VulnerabilityDetected,)

    def accepts(self, payload: RunRequested) -> bool:
        return not _is_handled(payload)


class AuditReleaseTag(Observer[_Cause]):
    name = "Audit Release Tag"
    sinks_on = (VulnerabilityDetected, ProjectChangesPushed)
    needs_item = True

    def accepts(self, payload: _Cause) -> bool:
        # A release pushes its change just before the tag that replaces the one to be audited.
        return not _is_handled(payload) and payload.workflow != RELEASE.workflow

    async def run(self, payload: _Cause, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        trunk = await _trunk(space, after_push=isinstance(payload, ProjectChangesPushed))
        audited, note = _as_reported(payload), "no release tag"
        tags = await _tags(space.repository)
        if tag := await tags.latest(trunk):
            scan = await audit_commit(space, tags.known[tag], trunk)
            audited, note = read_tag(audited.but(tag=tag), scan), f"{tag}: {scan.summary}"
        summary = _verdict(audited.cve, "vulnerable", audited.vulnerable) + note
        return Outcome(summary, [audited], not (audited.after_push and audited.scan_error))


class AuditMainBranch(Observer[ReleaseTagAudited]):
    name = "Audit Main Branch"
    sinks_on = (ReleaseTagAudited,)
    needs_item = True

    def accepts(self, payload: ReleaseTagAudited) -> bool:
        # An advisory that came in after the last release is on trunk all the same.
        return payload.vulnerable or bool(payload.dirty) or payload.after_push

    async def run(self, payload: ReleaseTagAudited, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        trunk = await _trunk(space, after_push=payload.after_push)
        scan = await audit_commit(space, trunk, trunk)
        audited = (read_pushed_trunk if payload.after_push else read_trunk)(payload, scan)
        summary = _verdict(audited.cve, "dirty", audited.dirty) + scan.summary
        return Outcome(summary, [audited], not (audited.after_push and audited.scan_error))


def read_tag(reported: ReleaseTagAudited, scan: ProjectScan) -> ReleaseTagAudited:
    audited = reported.but(scan_error=scan.scan_error)
    if reported.after_push and scan.findings:
        first, *others = dict.fromkeys(found.cve for found in scan.findings)
        cve = reported.cve if _named(scan, [reported.cve]) else first
        related = tuple(name for name in (first, *others) if name != cve)
        return audited.but(cve=cve, related=related, vulnerable=True)
    if _named(scan, [reported.cve, *reported.related]):
        return audited.but(vulnerable=True)
    return audited.but(vulnerable=False) if _is_conclusive(scan) else audited


def read_trunk(tag: ReleaseTagAudited, scan: ProjectScan) -> MainBranchAudited:
    found = _named(scan, [tag.cve, *tag.related])
    dirty = bool(found) or (not _is_conclusive(scan) and tag.dirty is not False)
    # Something else has fixed what a scan saw on trunk, and no release ever had it.
    never_released = tag.tag is None and bool(tag.dirty) and not dirty
    upgrades = set(map(same_upgrade, found))
    return MainBranchAudited(
        cve=tag.cve,
        vulnerable=tag.vulnerable and not never_released,
        dirty=dirty,
        scan_error=scan.scan_error,
        findings=found,
        nearby=tuple(
            it for it in scan.findings if it not in found and same_upgrade(it) in upgrades
        ),
    )


def read_pushed_trunk(tag: ReleaseTagAudited, scan: ProjectScan) -> MainBranchAudited:
    """Every advisory counts, since the push may have brought one in.

    One release follows the last of several fixes, and waits for no advisory that has no fix.
    """
    released = [tag.cve, *tag.related] if tag.vulnerable else []
    gone = [name for name in released if _is_conclusive(scan) and not _named(scan, [name])]
    is_ready = bool(gone) and not any(found.fixable for found in scan.findings)
    remaining = [found.cve for found in scan.findings] or released
    return MainBranchAudited(
        cve=next(iter(gone if is_ready else remaining), tag.cve),
        vulnerable=tag.vulnerable,
        dirty=bool(remaining) and not is_ready,
        scan_error=scan.scan_error,
        findings=scan.findings,
        after_push=True,
    )


def _as_reported(cause: _Cause) -> ReleaseTagAudited:
    if isinstance(cause, ProjectChangesPushed):
        return ReleaseTagAudited(cve=cause.cve, vulnerable=False, after_push=True)
    return ReleaseTagAudited(
        cve=cause.cve, vulnerable=cause.vulnerable, dirty=cause.dirty, related=cause.related
    )


async def _tags(repository: Repository) -> Tags:
    """With origin's, whether or not Foundry may push there: a release is often tagged by CI."""
    remote = None
    if await origin.exists(repository):
        with suppress(GitError):
            remote = await tagging.on_origin(repository)
    return Tags(repository, await tagging.local(repository), remote)


async def _trunk(space: Workspace, *, after_push: bool) -> str:
    return await (await space.trunk(fetch=False)).likely_base() if after_push else space.run.base


def _named(scan: ProjectScan, names: Sequence[str]) -> tuple[Finding, ...]:
    return tuple(found for found in scan.findings if found.goes_by(names))


def _is_conclusive(scan: ProjectScan) -> bool:
    return not scan.scan_error and not scan.no_manifests


def _is_handled(payload: object) -> bool:
    return isinstance(payload, VulnerabilityDetected) and payload.handled_by is not None


def _verdict(cve: str, question: str, answer: bool) -> str:
    return "" if cve == UNKNOWN else f"{cve} {question}={str(answer).lower()}; "
