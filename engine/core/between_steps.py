"""What happens between steps. All of it is worked out from rows, so a crash loses none of it."""

from dataclasses import dataclass
from datetime import datetime

from engine.core import gather
from engine.core.claim import is_due
from engine.core.router import Router
from stores import events, times
from stores.database import Tx
from stores.dispatch import chains, gathers, steps, undelivered
from stores.dispatch.chains import Chain
from stores.dispatch.steps import Step, StepState


@dataclass(frozen=True)
class Agenda:
    due: list[str]
    """The chains with a step to run now."""
    next_wake: datetime | None


def close_what_has_ended(tx: Tx, router: Router) -> None:
    """Ending a chain can complete a gather, and delivering that can end another chain."""
    _deliver_announcements(tx, router)
    while (ended := _ended_chains(tx), gathered := gather.ready(tx)) != ([], []):
        for chain in ended:
            ran = steps.started_in(tx, chain.id)
            success = not chain.interrupted and all(s.state is not StepState.FAILED for s in ran)
            finished = chain.but(finished_at=times.now(), success=success)
            chains.save(tx, finished)
            router.ledger.chain_ended(tx, finished)
        for ready in gathered:
            gather.deliver(tx, router, ready)


def give_up_on_stalled(tx: Tx, router: Router) -> None:
    """Call it once the scheduler has started all that it can."""
    for stalled in gather.stalled(tx):
        gather.deliver(tx, router, stalled)


def agenda(tx: Tx) -> Agenda:
    tops = _next_steps(tx)
    moments = [*(step.wake_at for step in tops), *(it.gives_up_at for it in gathers.waiting(tx))]
    wakes = [moment for moment in moments if moment and moment > times.now()]
    return Agenda([step.chain_id for step in tops if is_due(step)], min(wakes, default=None))


def has_work(tx: Tx) -> bool:
    """Whether an engine would get anywhere without a person doing something first."""
    return (
        any(step.state is not StepState.WAITING for step in _next_steps(tx))
        or bool(_ended_chains(tx))
        or bool(gather.ready(tx))
        or undelivered.exist(tx)
        or any(waiting.gives_up_at for waiting in gathers.waiting(tx))
    )


def _deliver_announcements(tx: Tx, router: Router) -> None:
    for event_id in undelivered.take_all(tx):
        router.open_chain(tx, events.get(tx, event_id), item_id=None)


def _next_steps(tx: Tx) -> list[Step]:
    return list({step.chain_id: step for step in steps.unfinished(tx)}.values())


def _ended_chains(tx: Tx) -> list[Chain]:
    busy = {step.chain_id for step in steps.unfinished(tx)}
    busy |= {waiting.chain_id for waiting in gathers.waiting(tx)}
    return [chain for chain in chains.unfinished(tx) if chain.id not in busy]
