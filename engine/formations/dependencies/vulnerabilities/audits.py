"""Whether a scan finds an advisory, whether the last release has it, and whether trunk still does.

There is one remediation for each upgrade, however many advisories it removes.

A scan that ran outweighs what was reported. Where none could, the report stands.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from engine.change.payloads import UNKNOWN, ProjectChangesPushed
from engine.change.requests import RunRequested
from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.dependencies.supply_chain.auditing import audit_commit
from engine.formations.dependencies.vulnerabilities.payloads import (
    MainBranchAudited,
    ReleaseTagAudited,
    ScanRequested,
    VulnerabilityDetected,
)
from engine.gateways.git import GitError, Repository, origin, tagging
from engine.gateways.git.tagging import Tags
from stores import events
from stores.database import Tx
from stores.reports.advisories import ProjectScan, Vulnerability
from stores.text import counted
from stores.work import items
from stores.work.items import ItemFilter, Section

_Cause = VulnerabilityDetected | ProjectChangesPushed


class ScanDependencies(Observer[ScanRequested]):
    name = "Scan Dependencies"

    async def run(self, payload: ScanRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        scan = await audit_commit(space, space.run.base, space.run.base)
        part = scan.actionable
        emits, plan = await announce(step, part.findings)
        left = scan.but(scan_error=None).unheeded
        said = "; ".join(filter(None, [scan.summary, plan, left]))
        return Outcome(said, emits, not (scan.scan_error and part.scan_error))


async def announce(step: StepContext, findings: Sequence[Vulnerability]) -> tuple[list[Emit], str]:
    """An event for each advisory, and what will come of them."""
    in_hand = await step.read(partial(_in_hand, project=step.event.project))
    detected = list(detections(findings, in_hand))
    queued = sum(not each.handled_by for each in detected)
    waiting = sorted({str(it.handled_by) for it in detected} & set(in_hand.values()))
    said = [f"{counted(queued, 'remediation')} queued"] if queued else []
    said += [f"already in hand: {', '.join(waiting)}"] if waiting else []
    return [Emit(each, queued=not each.handled_by) for each in detected], "; ".join(said)


def detections(
    findings: Sequence[Vulnerability], in_hand: Mapping[str, str]
) -> Iterator[VulnerabilityDetected]:
    """`in_hand` gives the work item that already has an advisory."""
    groups: dict[object, list[Vulnerability]] = {}
    for found in {each.cve: each for each in reversed(findings)}.values():
        if item := next((id_ for name, id_ in in_hand.items() if found.goes_by([name])), None):
            yield _detected(found).but(handled_by=item)
        else:
            groups.setdefault(same_upgrade(found), []).append(found)
    for group in sorted(groups.values(), key=lambda it: (not it[0].fixable, it[0].upgrade)):
        first, *others = sorted(group, key=lambda found: found.cve)
        yield _detected(first).but(related=tuple(found.cve for found in others))
        yield from (_detected(found).but(handled_by=first.cve) for found in others)


def same_upgrade(found: Vulnerability) -> tuple[str | None, str, bool]:
    """An advisory with no known fix stands apart, so that it cannot hold back the others."""
    return found.ecosystem, found.upgrade, found.fixable


def _detected(found: Vulnerability) -> VulnerabilityDetected:
    return VulnerabilityDetected(
        cve=found.cve, dirty=True, package=found.package, severity=found.severity or "unknown"
    )


def _in_hand(tx: Tx, project: str) -> dict[str, str]:
    """Until the owner deals with a remediation that did not land, no scan pays for another."""
    found: dict[str, str] = {}
    for section in (Section.OPEN, Section.QUEUED, Section.RUNNING):
        for item in items.in_section(tx, section, ItemFilter(project)):
            root = events.get(tx, item.root_event_id)
            if root.event_type == VulnerabilityDetected.EVENT:
                detected = VulnerabilityDetected.model_validate(root.payload)
                found |= dict.fromkeys([detected.cve, *detected.related], item.id)
    return found


class ChooseRemediationBase(ChooseBase):
    name = "Choose Remediation Base"
    sinks_on = (VulnerabilityDetected,)

    def accepts(self, payload: RunRequested) -> bool:
        return not _is_handled(payload)


class AuditReleaseTag(Observer[_Cause]):
    name = "Audit Release Tag"
    needs_item = True

    def accepts(self, payload: _Cause) -> bool:
        # A release pushes its change just before the tag that replaces the one to be audited.
        return not _is_handled(payload) and payload.workflow != "release"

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
    if reported.after_push:
        reported, scan = reported.but(unheeded=scan.unheeded), scan.actionable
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
    scan = scan.actionable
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


def _named(scan: ProjectScan, names: Sequence[str]) -> tuple[Vulnerability, ...]:
    return tuple(found for found in scan.findings if found.goes_by(names))


def _is_conclusive(scan: ProjectScan) -> bool:
    return any(not it.scan_error and not it.no_manifests for it in (scan, scan.actionable))


def _is_handled(payload: object) -> bool:
    return isinstance(payload, VulnerabilityDetected) and payload.handled_by is not None


def _verdict(cve: str, question: str, answer: bool) -> str:
    return "" if cve == UNKNOWN else f"{cve} {question}={str(answer).lower()}; "
