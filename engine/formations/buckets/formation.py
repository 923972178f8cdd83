"""Taking the units in turn, and keeping each one's file in step with its task and its follow-ups.

The run is no work item: it would hold the repository that the units need.
"""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from engine.change.landing.outcomes import HOLDS_UP_EVERY_CHANGE
from engine.change.payloads import ExecutionCompleted, TaskRunCompleted
from engine.change.requests import BucketUnit
from engine.core import Emit, Mutator, Outcome, Scatter, StepContext
from engine.formations.buckets.payloads import (
    UNFINISHED,
    BucketRunCompleted,
    BucketRunStarted,
    BucketUnitEnded,
    BucketUnitPassedOver,
    Listed,
    UnitStatus,
)
from engine.formations.buckets.progress import BucketRun, run_of, speaks_for_its_unit, status_of
from engine.formations.buckets.units import (
    Unit,
    UnitError,
    read_unit,
    same_id,
    why_not_wanted,
    write_status,
)
from engine.formations.formation import Formation
from engine.formations.tasks.payloads import ExecutionRequested, TaskRunStarted, unit_of
from engine.gateways.git import Repository
from engine.work import lifecycle, transitions
from stores import events, times
from stores.database import Tx
from stores.events import Payload
from stores.text import counted, one_line
from stores.work import items
from stores.work.items import ItemFilter, Section
from stores.work.source import Source, SourceKind

log = logging.getLogger(__name__)
_Turn: TypeAlias = BucketRunStarted | BucketUnitEnded | BucketUnitPassedOver


class UpdateUnit(Mutator[Payload]):
    name = "Update Unit"
    sinks_on = (TaskRunStarted, ExecutionCompleted, TaskRunCompleted)
    needs_item = True
    needs_in_root = "unit"

    async def run(self, payload: Payload, step: StepContext) -> Outcome:
        unit = await step.read(partial(unit_of, item=step.item))
        if unit is None or not speaks_for_its_unit(step.item):
            return Outcome("no change")
        status = await step.read(partial(status_of, item=step.item))
        fault = await write_down(unit.file, status)
        return Outcome(fault or f"{unit.id} is {status}", success=fault is None)

    def simulate(self, payload: Payload, step: StepContext) -> Outcome:
        return Outcome("would update its status")


async def write_down(file: Path, status: UnitStatus) -> str | None:
    """Returns why it could not. The ledger is the record, so that is no reason to stop the work."""
    try:
        await asyncio.to_thread(write_status, file, status)
    except (UnitError, OSError) as error:
        log.warning("Could not mark %s as %s: %s", file, status, error)
        return f"could not mark it {status}: {error}"
    return None


class TakeNextUnit(Mutator[_Turn]):
    name = "Take Next Unit"

    async def run(self, payload: _Turn, step: StepContext) -> Outcome:
        run = await step.read(lambda tx: run_of(tx, events.get(tx, step.chain_id)))
        if isinstance(payload, BucketUnitEnded) and payload.missing:
            # It never ran, or broke down, so its own task has not told its file.
            ended = next(it for it in run.units if it.unit.id == payload.context["unit"])
            await write_down(ended.unit.file, ended.status)
        if not run.to_come:
            return _completed(run)
        if halted := await _why_halt(run, step):
            return _completed(run, halted)
        return await asyncio.to_thread(_take, run, run.to_come[0])

    def simulate(self, payload: _Turn, step: StepContext) -> Outcome:
        listed = payload.units if isinstance(payload, BucketRunStarted) else ()
        return Outcome(f"would take {counted(len(listed), 'unit')}")


def _completed(run: BucketRun, halted: str | None = None) -> Outcome:
    done = BucketRunCompleted(
        branch=run.plan.branch, success=run.all_merged, tally=run.tally, halted=halted
    )
    tally = ", ".join(f"{count} {status}" for status, count in run.tally.items())
    return Outcome(halted or tally or "no unit was left", [done], success=done.success)


async def _why_halt(run: BucketRun, step: StepContext) -> str | None:
    """Whatever would fail every unit that is left is better met with them still open."""
    if run.stopping:
        return "stopped by operator"
    for it in run.units:
        if it.item and it.item.outcome.land_blocked in HOLDS_UP_EVERY_CHANGE:
            return f"{it.unit.id} was held up, as the rest would be ({it.reason})"
    project = step.store.registry.current().get(run.project)
    repository = await Repository.of(step.home, project)
    return None if await repository.branch_tip(run.plan.branch) else f"{run.plan.branch} is gone"


def _take(run: BucketRun, listed: Listed) -> Outcome:
    """The file is read again, so that the owner can edit or withdraw a unit until its turn."""
    try:
        unit = read_unit(listed.file)
    except UnitError as error:
        return _passed_over(listed, str(error), unreadable=True)
    if reason := why_not_wanted(unit):
        return _passed_over(listed, reason, unreadable=False)
    order = BucketUnit(
        id=unit.id,
        title=one_line(unit.keys.title),
        file=unit.path,
        criteria=unit.criteria,
        verifier=run.plan.verifier,
        risk_tier=run.plan.risk_tier,
    )
    request = ExecutionRequested(
        prompt=f"{order.heading}\n\n{unit.body}",
        onto=run.plan.branch,
        unit=order,
        agent_provider=run.plan.agent_provider,
        repairs=run.plan.repairs,
    )
    task = Emit(request, source=Source(kind=SourceKind.BUCKET, ref=run.plan.branch))
    return Outcome(
        order.heading,
        scatter=Scatter([task], [TaskRunCompleted], BucketUnitEnded, {"unit": unit.id}),
        changes=[partial(_link, run=run, order=order, unmet=_unmet_dependency(run, unit))],
    )


def _passed_over(listed: Listed, reason: str, *, unreadable: bool) -> Outcome:
    passed = BucketUnitPassedOver(unit=listed.id, reason=one_line(reason), unreadable=unreadable)
    return Outcome(f"passed over {listed.id}: {reason}", [passed], success=not unreadable)


def _unmet_dependency(run: BucketRun, unit: Unit) -> str | None:
    """This run knows best how its own units ended. The files tell of earlier ones."""
    needed = set(map(same_id, unit.keys.depends_on))
    statuses: dict[str, str] = {}
    for path in sorted(run.plan.folder.iterdir()):
        if same_id(path.stem) in needed:
            with suppress(UnitError):
                statuses[path.stem] = read_unit(path).keys.status
    statuses |= {it.unit.id: it.status for it in run.units if same_id(it.unit.id) in needed}
    unmet = (f"{id_}, which is {it}" for id_, it in statuses.items() if it in UNFINISHED)
    return next((f"depends on {it}" for it in unmet), None)


def _link(tx: Tx, run: BucketRun, order: BucketUnit, unmet: str | None) -> None:
    """To earlier attempts at a reopened unit, which merging settles, and to what it depends on."""
    root = events.last_in_chain(tx, run.id, [ExecutionRequested.EVENT])
    item = items.with_root(tx, root.id) if root else None
    assert item is not None, "the scatter has just queued it"
    still_open = items.in_section(tx, Section.OPEN, ItemFilter(project=run.project))
    earlier = [it.id for it in still_open if (was := unit_of(tx, it)) and was.file == order.file]
    lifecycle.change(tx, item.id, lambda it: it.but(continues=tuple(earlier)))
    if unmet:
        lifecycle.change(tx, item.id, partial(transitions.strand, reason=unmet, now=times.now()))


BUCKETS = Formation(blocks=[TakeNextUnit(), UpdateUnit()], span_openers=[BucketRunStarted])
