"""From a scan to one remediation for each upgrade, however many advisories it removes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.supply_chain.auditing import audit_commit
from engine.formations.vulnerabilities.payloads import ScanRequested, VulnerabilityDetected
from engine.landing.workspace import Workspace
from stores import events, items
from stores.advisories import Finding
from stores.database import Tx
from stores.items import ItemFilter
from stores.text import counted
from stores.work_item import Section


class ScanDependencies(Observer[ScanRequested]):
    name = "Scan Dependencies"
    sinks_on = (ScanRequested,)
    needs_item = True

    async def run(self, payload: ScanRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        scan = await audit_commit(space, space.run.base, space.run.base)
        emits, plan = await announce(step, scan.findings)
        return Outcome("; ".join(filter(None, [scan.summary, plan])), emits, not scan.scan_error)


async def announce(step: StepContext, findings: Sequence[Finding]) -> tuple[list[Emit], str]:
    """An event for each advisory, and what will come of them."""
    in_hand = await step.read(partial(_in_hand, project=step.event.project))
    detected = list(detections(findings, in_hand))
    queued = sum(not each.handled_by for each in detected)
    waiting = sorted({str(it.handled_by) for it in detected} & set(in_hand.values()))
    said = [f"{counted(queued, 'remediation')} queued"] if queued else []
    said += [f"already in hand: {', '.join(waiting)}"] if waiting else []
    return [Emit(each, queued=not each.handled_by) for each in detected], "; ".join(said)


def detections(
    findings: Sequence[Finding], in_hand: Mapping[str, str]
) -> Iterator[VulnerabilityDetected]:
    """`in_hand` gives the work item that already has an advisory."""
    groups: dict[object, list[Finding]] = {}
    for found in {each.cve: each for each in reversed(findings)}.values():
        if item := next((id_ for name, id_ in in_hand.items() if found.goes_by([name])), None):
            yield _detected(found).but(handled_by=item)
        else:
            groups.setdefault(same_upgrade(found), []).append(found)
    for group in sorted(groups.values(), key=lambda it: (not it[0].fixable, it[0].upgrade)):
        first, *others = sorted(group, key=lambda found: found.cve)
        yield _detected(first).but(related=tuple(found.cve for found in others))
        yield from (_detected(found).but(handled_by=first.cve) for found in others)


def same_upgrade(found: Finding) -> tuple[str | None, str, bool]:
    """An advisory with no known fix stands apart, so that it cannot hold back the others."""
    return found.ecosystem, found.upgrade, found.fixable


def _detected(found: Finding) -> VulnerabilityDetected:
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
