"""Committing a step: its result, its record changes, its events and their steps, all at once."""

import sqlite3
import traceback
from dataclasses import dataclass

from engine.core import gather
from engine.core.claim import Claim, load
from engine.core.outcome import Outcome, Wait
from engine.core.payloads import BlockCompleted, WorkInterrupted
from engine.core.router import Router
from stores import times
from stores.database import Tx, all_or_nothing
from stores.dispatch import chains, steps
from stores.dispatch.steps import StepState
from stores.errors import FoundryError, Refused
from stores.text import keep_end, one_line, storable
from stores.work.items import State

_MOST_OUTPUT = 64_000


@dataclass(frozen=True)
class BlockFailure:
    """The block gave no outcome."""

    detail: str
    code: str | None = None
    output: str = ""

    @classmethod
    def of(cls, error: Exception) -> "BlockFailure":
        if isinstance(error, FoundryError):
            return cls(str(error), error.code, str(error))
        return cls(
            f"{type(error).__name__}: {error}", None, "".join(traceback.format_exception(error))
        )


def conclude(tx: Tx, router: Router, claimed: Claim, result: Outcome | Wait | BlockFailure) -> bool:
    """Returns whether the step is over, as opposed to waiting or due for a retry."""
    claim = load(tx, steps.get(tx, claimed.step.id), claimed.event)
    if claim.must_stop:
        _finish(tx, claim, StepState.STOOD_DOWN, "stopped")
        stopped = WorkInterrupted(cause="stopped", block=claim.step.block, detail="stopped")
        _interrupt(tx, router, claim, stopped)
    elif isinstance(result, Wait):
        _wait(tx, router, claim, result)
        return False
    elif (isinstance(result, BlockFailure) or not result.success) and _retry(tx, router, claim):
        return False
    elif isinstance(result, BlockFailure):
        _fail(tx, router, claim, result)
    else:
        _apply(tx, router, claim, result)
    return True


def _apply(tx: Tx, router: Router, claim: Claim, outcome: Outcome) -> None:
    try:
        with all_or_nothing(tx):
            state = StepState.OK if outcome.success else StepState.FAILED
            _finish(tx, claim, state, outcome.summary, outcome.output)
            router.emit(tx, claim, outcome.emits)
            if outcome.scatter:
                gather.scatter(tx, router, claim, outcome.scatter)
            for change in outcome.changes:
                change(tx)
    except Refused as refusal:
        if outcome.otherwise:
            _apply(tx, router, claim, outcome.otherwise)
        else:
            _finish(tx, claim, StepState.STOOD_DOWN, f"stood down: {refusal}")
    except sqlite3.OperationalError:
        raise
    except Exception as error:
        _fail(tx, router, claim, BlockFailure.of(error))


def _wait(tx: Tx, router: Router, claim: Claim, wait: Wait) -> None:
    # An item gives up its slot while it waits, so it is the scheduler that wakes it.
    parks = claim.item is not None and claim.item.root_event_id == claim.chain.id
    waiting = claim.step.but(
        state=StepState.WAITING if parks or wait.until is None else StepState.PENDING,
        wake_at=wait.until,
        attempt=claim.step.attempt + 1,
        deaths=0,
        summary=one_line(wait.reason),
    )
    steps.save(tx, waiting)
    if parks and claim.item:
        router.ledger.park(tx, claim.item.id, wait.reason)
    for change in wait.changes:
        change(tx)


def _retry(tx: Tx, router: Router, claim: Claim) -> bool:
    step, block = claim.step, router.block_named(claim.step.block)
    if block is None or step.retries >= block.retry.max_retries:
        return False
    again = step.but(
        state=StepState.PENDING,
        wake_at=times.now() + block.retry.backoff,
        attempt=step.attempt + 1,
        retries=step.retries + 1,
        summary=f"retry {step.retries + 1} of {block.retry.max_retries}",
    )
    steps.save(tx, again)
    return True


def _fail(tx: Tx, router: Router, claim: Claim, fault: BlockFailure) -> None:
    _finish(tx, claim, StepState.FAILED, fault.detail, fault.output)
    failed = WorkInterrupted(
        cause="failed", block=claim.step.block, detail=storable(fault.detail), code=fault.code
    )
    _interrupt(tx, router, claim, failed)


def _interrupt(tx: Tx, router: Router, claim: Claim, why: WorkInterrupted) -> None:
    steps.drop_unstarted(tx, claim.chain.id)
    chains.save(tx, claim.chain.but(interrupted=True))
    item = claim.item
    has_work = item and item.state is State.RUNNING and item.root_event_id == claim.chain.id
    if has_work and not claim.chain.interrupted:
        router.emit(tx, claim, [why])


def _finish(tx: Tx, claim: Claim, state: StepState, summary: str, output: str = "") -> None:
    now = times.now()
    step = claim.step.but(
        state=state,
        finished_at=now,
        summary=one_line(summary),
        output=keep_end(storable(output), _MOST_OUTPUT),
    )
    steps.save(tx, step)
    completed = BlockCompleted(
        block=step.block,
        status=state,
        trigger_event_id=claim.event.id,
        trigger_event_type=claim.event.event_type,
        success=state is StepState.OK,
        summary=step.summary,
        duration_ms=round((now - (step.started_at or now)).total_seconds() * 1000),
    )
    claim.observe(tx, completed)
