"""Trace files, which alone say which blocks ran, how long they took and what they printed."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from engine.control.importing import history
from engine.control.importing.logs import event_from
from engine.control.importing.records import content_of
from engine.control.importing.report import ImportReport
from stores import events
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.steps import Step, StepState
from stores.errors import SettingsError
from stores.events import Event, Filing
from stores.formats import limits
from stores.record import Record
from stores.settings.document import parse_json, validate
from stores.store import Store
from stores.text import digest, storable
from stores.work.items import State

_BATCH_BYTES = 1 << 20
_A_YEAR_IN_MS = 366 * 24 * 3600 * 1000
_VERDICTS = (
    "project_iteration_completed",
    "project_maintenance_completed",
    "inner_iteration_completed",
)
"""Where there is one of these, a block that failed on the way does not fail the run."""


class _Execution(Record):
    block_name: str
    trigger_event_id: str
    success: bool
    summary: str = ""
    emitted_event_ids: tuple[str, ...] = ()
    duration_ms: Annotated[int, Field(ge=0, le=_A_YEAR_IN_MS)] = 0
    raw_output: str | None = None
    exit_code: int | None = None
    audit_artifacts: tuple[str, ...] = ()
    span_id: str | None = None

    @property
    def output(self) -> str:
        status = f"exit code {self.exit_code}" if self.exit_code is not None else ""
        artifacts = (f"artifact: {path}" for path in self.audit_artifacts)
        return "\n".join(filter(None, [(self.raw_output or "").rstrip(), status, *artifacts]))


class _TraceFile(Record):
    events: Annotated[list[Any], Field(min_length=1)]
    block_executions: tuple[_Execution, ...] = ()


class _Run(NamedTuple):
    events: list[Event]
    executions: Sequence[_Execution]


async def import_traces(
    store: Store, paths: Sequence[Path], report: ImportReport, advance: Callable[[int], None]
) -> None:
    def add(tx: Tx, runs: Sequence[_Run]) -> None:
        for run in runs:
            report.tallies["traces"].count(_add(tx, run, report))

    for runs, size in _batches(paths, report):
        await store.db.transaction(partial(add, runs=runs))
        advance(size)


def _batches(paths: Sequence[Path], report: ImportReport) -> Iterator[tuple[list[_Run], int]]:
    runs, size = list[_Run](), 0
    for path in paths:
        with report.one_of("traces"):
            content = content_of(path)
            size += len(content)
            runs.append(_parsed(content, path, report))
        if size >= _BATCH_BYTES or path is paths[-1]:
            yield runs, size
            runs, size = [], 0


def _parsed(content: bytes, path: Path, report: ImportReport) -> _Run:
    file = validate(_TraceFile, parse_json(content, path, limits.BULK), path)
    happened = [event_from(it, f"{path}, events[{n}]", report) for n, it in enumerate(file.events)]
    known = {event.id for event in happened}
    for each in file.block_executions:
        if each.trigger_event_id not in known:
            raise SettingsError(f"{path}: {each.block_name} ran for an event that it does not hold")
    return _Run(happened, file.block_executions)


def _add(tx: Tx, run: _Run, report: ImportReport) -> bool:
    """Whether it held anything new. An event stays in whichever trace it is in already."""
    stored = [events.find(tx, event.id) or event for event in run.events]
    shared = next(filter(None, (it.trace_id for it in stored)), history.trace_for(stored[0]))
    traced, is_new = [it.but(trace_id=it.trace_id or shared) for it in stored], False
    for before, event in zip(stored, traced, strict=True):
        if events.add_earlier(tx, event, Filing(item_id=history.item_of(event))):
            report.tallies["events"].count(is_new := True)
        elif before.trace_id is None:
            events.refile_earlier(tx, event, step_id=None)
            is_new = True
    for trace_id, happened in history.by_trace(traced).items():
        is_new |= _add_steps(tx, trace_id, happened, run.executions)
    history.extend(tx, traced)
    return is_new


def _add_steps(
    tx: Tx, trace_id: str, happened: Sequence[Event], executions: Sequence[_Execution]
) -> bool:
    root, by_id = happened[0], {event.id: event for event in happened}
    known = {it: steps.started_in(tx, it.id) for it in chains.in_trace(tx, trace_id)}
    # A nightly run's file repeats what those of its projects hold.
    there = {(step.event_id, step.block) for ran in known.values() for step in ran}
    own = [it for it in executions if it.trigger_event_id in by_id]
    new = [it for it in own if (it.trigger_event_id, it.block_name) not in there]
    if not new or events.is_own(tx, root.id) or any(it.finished_at is None for it in known):
        return False
    from_logs = [chain for chain, ran in known.items() if not ran]
    item = history.item_behind(tx, root, from_logs)
    for chain in from_logs:
        chains.remove(tx, chain.id)
    free_at: dict[str, datetime] = {}
    for execution in new:
        emitted = [by_id[id_] for id_ in execution.emitted_event_ids if id_ in by_id]
        trigger = by_id[execution.trigger_event_id]
        step = _step(execution, root, free_at.get(trigger.id, trigger.occurred_at), emitted)
        step = steps.add_finished(tx, step)
        free_at[trigger.id] = step.finished_at or trigger.occurred_at
        for event in emitted:
            events.refile_earlier(tx, event, step.id)
    verdicts = [it.payload.get("success") is True for it in happened if it.event_type in _VERDICTS]
    success = item.state is State.LANDED if item else all(verdicts or (it.success for it in own))
    ended = max(*free_at.values(), *(event.occurred_at for event in happened))
    chains.save(tx, history.chain_from(root, item).but(finished_at=ended, success=success))
    return True


def _step(execution: _Execution, root: Event, earliest: datetime, emitted: list[Event]) -> Step:
    """Only its length was recorded. It ended when its events occurred, if it emitted any."""
    took = timedelta(milliseconds=execution.duration_ms)
    started = max([earliest, *(event.occurred_at - took for event in emitted[:1])])
    return Step(
        id=0,
        chain_id=root.id,
        event_id=execution.trigger_event_id,
        block=storable(execution.block_name),
        span_id=execution.span_id or digest(execution.trigger_event_id + execution.block_name),
        state=StepState.OK if execution.success else StepState.FAILED,
        started_at=started,
        finished_at=started + took,
        summary=storable(execution.summary),
        output=storable(execution.output),
    )
