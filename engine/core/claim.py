"""Taking the next step of a chain, with the rows it needs."""

from dataclasses import dataclass

from engine.core.payloads import BlockStarted
from engine.core.recording import Place, consequence_of, note
from stores import events, times
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.dispatch.steps import Step, StepState
from stores.events import Event, Filing, Payload
from stores.work import items
from stores.work.items import State, WorkItem


@dataclass(frozen=True)
class Claim:
    step: Step
    chain: Chain
    event: Event
    item: WorkItem | None

    @property
    def filing(self) -> Filing:
        return Filing(self.chain.id, self.chain.item_id, self.step.id)

    @property
    def must_stop(self) -> bool:
        """A control beats a running step, unless it is landing or already saving the work."""
        asked = self.item and self.item.state is State.RUNNING and self.item.stop_requested
        return bool(asked) and not self.step.irrevocable and not self.chain.interrupted

    @property
    def place(self) -> Place:
        return Place(consequence_of(self.event, self.event.id), self.filing)

    def observe(self, tx: Tx, payload: Payload) -> None:
        """Record progress, which no block is given."""
        note(tx, payload, *self.place)


def load(tx: Tx, step: Step, event: Event | None = None) -> Claim:
    """An event never changes, so one that is at hand is not read again."""
    chain = chains.get(tx, step.chain_id)
    item = items.find(tx, chain.item_id) if chain.item_id else None
    return Claim(step, chain, event or events.get(tx, step.event_id), item)


def is_due(step: Step) -> bool:
    waiting = step.state is StepState.WAITING
    return not waiting and (step.wake_at is None or step.wake_at <= times.now())


def claim_next(tx: Tx, chain_id: str) -> Claim | None:
    step = steps.next_in(tx, chain_id)
    if step is None or not is_due(step):
        return None
    # An engine that stops in good order puts its steps back, so a running one means a death.
    claimed = step.but(
        state=StepState.RUNNING,
        deaths=step.deaths + (step.state is StepState.RUNNING),
        started_at=step.started_at or times.now(),
        wake_at=None,
    )
    steps.save(tx, claimed)
    claim = load(tx, claimed)
    if step.started_at is None:
        started = BlockStarted(
            block=step.block,
            status="running",
            trigger_event_id=claim.event.id,
            trigger_event_type=claim.event.event_type,
        )
        claim.observe(tx, started)
    return claim


def put_back_running(tx: Tx) -> None:
    for step in steps.unfinished(tx):
        if step.state is StepState.RUNNING:
            steps.save(tx, step.but(state=StepState.PENDING))


def wake(tx: Tx, chain_id: str) -> None:
    """End a wait or a backoff now."""
    step = steps.next_in(tx, chain_id)
    if step and not is_due(step):
        steps.save(tx, step.but(state=StepState.PENDING, wake_at=None))
