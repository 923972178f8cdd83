"""Keeping a unit's file in step with its task, and with the owner's follow-ups to that."""

import asyncio
import logging
from functools import partial
from pathlib import Path

from engine.change.payloads import ExecutionCompleted, TaskRunCompleted
from engine.core import Mutator, Outcome, StepContext
from engine.formations.buckets.progress import speaks_for_its_unit, status_of
from engine.formations.buckets.status import Status
from engine.formations.buckets.unit_file import UnitError, write_status
from engine.formations.tasks.payloads import TaskRunStarted, unit_of
from stores.events import Payload

log = logging.getLogger(__name__)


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


async def write_down(file: Path, status: Status) -> str | None:
    """Returns why it could not. The ledger is the record, so that is no reason to stop the work."""
    try:
        await asyncio.to_thread(write_status, file, status)
    except (UnitError, OSError) as error:
        log.warning("Could not mark %s as %s: %s", file, status, error)
        return f"could not mark it {status}: {error}"
    return None
