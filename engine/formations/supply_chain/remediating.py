"""Counting what can be fixed and, if the owner has switched it on, setting about it."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

from engine.core import Emit, Observer, Outcome, Scatter, StepContext
from engine.formations.supply_chain.payloads import (
    AutoFixCompleted,
    AutoFixesGathered,
    AutoFixRequested,
)
from engine.formations.supply_chain.scanning import PATIENCE
from stores import events, items
from stores.advisories import FixOutcome, FixStatus, SupplyChainRemediated, SupplyChainScanned
from stores.database import Tx
from stores.items import ItemFilter
from stores.text import counted
from stores.work_item import State

_UNLANDED = (State.QUEUED, State.HELD, State.RUNNING, State.PRESERVED)


def auto_fix_is_on() -> bool:
    switch = os.environ.get("FOUNDRY_SUPPLY_CHAIN_REMEDIATE", "")
    return switch.strip().lower() in ("1", "true", "yes", "on")


class RemediateSupplyChain(Observer[SupplyChainScanned]):
    name = "Remediate Supply Chain"
    sinks_on = (SupplyChainScanned,)

    async def run(self, payload: SupplyChainScanned, step: StepContext) -> Outcome:
        fixable = [it for it in payload.projects if any(found.fixable for found in it.findings)]
        if step.dry_run or not auto_fix_is_on() or not fixable:
            return _report(_triaged(payload))
        earlier = await step.read(partial(_earlier_fixes, projects=[it.project for it in fixable]))
        due = [it for it in fixable if it.project not in earlier]
        scatter = Scatter(
            children=[Emit(AutoFixRequested(scan=it), it.project) for it in due],
            completed_by=[AutoFixCompleted],
            reduce=AutoFixesGathered,
            context=_triaged(payload, _skipped(payload, earlier)).to_json(),
            patience=PATIENCE,
        )
        return Outcome(f"auto-fixing {counted(len(due), 'project')}", scatter=scatter)


class CollectAutoFixes(Observer[AutoFixesGathered]):
    name = "Collect Auto-Fixes"
    sinks_on = (AutoFixesGathered,)

    async def run(self, payload: AutoFixesGathered, step: StepContext) -> Outcome:
        before = SupplyChainRemediated.model_validate(payload.context)
        done = (AutoFixCompleted.model_validate(child.payload) for child in payload.children)
        unfinished = {
            it.project: f"the auto-fix did not finish: {it.summary}" for it in payload.missing
        }
        outcomes = [*before.outcomes, *(one for each in done for one in each.outcomes)]
        return _report(_triaged(before, [*outcomes, *_skipped(before, unfinished)]))


def _earlier_fixes(tx: Tx, projects: Iterable[str]) -> dict[str, str]:
    """Making the same fix again would only give the owner a second copy to land."""
    found = (
        item
        for name in projects
        for state in _UNLANDED
        for item in items.in_section(tx, state.section, ItemFilter(name, (state,)))
    )
    return {
        item.project: f"an earlier auto-fix, {item.id}, is {item.state}"
        for item in found
        if events.get(tx, item.root_event_id).event_type == AutoFixRequested.EVENT
    }


def _skipped(scan: SupplyChainScanned, reasons: dict[str, str]) -> Iterator[FixOutcome]:
    for each in (it for it in scan.projects if it.project in reasons):
        for found in (it for it in each.findings if it.fixable):
            yield FixOutcome.of(each.project, found, FixStatus.SKIPPED, reasons[each.project])


def _triaged(
    scan: SupplyChainScanned, outcomes: Iterable[FixOutcome] = ()
) -> SupplyChainRemediated:
    findings, decided = [found for it in scan.projects for found in it.findings], tuple(outcomes)
    return SupplyChainRemediated(
        **{name: getattr(scan, name) for name in SupplyChainScanned.model_fields},
        fixable_count=sum(found.fixable for found in findings),
        no_fix_count=sum(not found.fixable for found in findings),
        remediated_count=sum(outcome.status is FixStatus.APPLIED for outcome in decided),
        outcomes=decided,
    )


def _report(done: SupplyChainRemediated) -> Outcome:
    return Outcome(done.triage, [done])
