"""What a block is given to work with."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol, TypeVar

from engine.core.claim import Claim, load
from engine.core.journal import Journal
from engine.core.recording import Place, traceparent
from engine.core.retry import retry_commit
from engine.gateways.processes import Processes
from engine.gateways.processes.resources import Resources, reserve
from stores import times
from stores.database import Tx
from stores.dispatch import steps
from stores.dispatch.chains import Chain
from stores.dispatch.steps import Step
from stores.errors import Refused
from stores.events import Event, Payload, Throttle
from stores.home import Home
from stores.store import Store
from stores.text import one_line
from stores.work.items import WorkItem

T = TypeVar("T")

_SHORTEST_PAUSE = timedelta(seconds=5)


class Ledger(Protocol):
    """What the core needs from the work queue."""

    def admit(self, tx: Tx, event: Event, within_item: bool) -> bool:
        """Queue the event as a work item if it is the root of one, and say whether it was."""

    def park(self, tx: Tx, item_id: str, reason: str) -> None: ...

    def chain_ended(self, tx: Tx, chain: Chain) -> None: ...


def folder_of(home: Home, step: Step) -> Path:
    return home.steps / step.span_id


@dataclass
class _Saying:
    """Shared by a step's parts."""

    activity: str = ""
    where: str | None = None


class StepContext:
    def __init__(self, store: Store, claim: Claim, ledger: Ledger | None = None) -> None:
        self.store = store
        self.ledger = ledger
        self.home = store.home
        self.event = claim.event
        self.chain_id = claim.chain.id
        self.key = f"{claim.step.span_id}-{claim.step.attempt}"
        """Unique to this attempt at this step, and the same after a restart."""
        self.folder = folder_of(store.home, claim.step) / str(claim.step.attempt)
        """Scratch space, deleted when the step ends."""
        self.journal = Journal(self.folder, self._clear_suspicion)
        self.processes = Processes(
            self.folder,
            traceparent(claim.chain.trace_id, claim.step.span_id),
            self._clear_suspicion,
            self.variables,
            self._say_where,
        )
        self.started_at = claim.step.started_at or times.now()
        """Of its first attempt, however often it has waited since."""
        self.irrevocable = claim.step.irrevocable
        self._claim = claim
        self._saying = _Saying()
        self._suspected = claim.step.deaths > 0

    @property
    def has_item(self) -> bool:
        return self._claim.item is not None

    @property
    def item(self) -> WorkItem:
        assert self._claim.item is not None, "a block that uses its item must declare needs_item"
        return self._claim.item

    @property
    def dry_run(self) -> bool:
        return self.event.throttle is Throttle.DRY_RUN

    @property
    def place(self) -> Place:
        """For a change that records events of its own."""
        return self._claim.place

    @property
    def waited(self) -> timedelta:
        return times.now() - self.started_at

    def within(self, label: str) -> "StepContext":
        """With journal entries and process keys of its own, to do a thing twice in one step."""
        part = copy.copy(self)
        part.journal, part.processes = self.journal.within(label), self.processes.within(label)
        return part

    def next_look(self, longest_pause: timedelta) -> datetime:
        """For a wait on something remote. The longer it has taken, the less often it is asked."""
        return times.now() + min(max(self.waited / 4, _SHORTEST_PAUSE), longest_pause)

    def resources(self) -> Resources | None:
        """Its item's temp folder and ports, which are reserved when they are first asked for."""
        if not self.has_item:
            return None
        return reserve(self.home, self.item.id, on_a_pool=self.item.pool is not None)

    def variables(self) -> dict[str, str]:
        """For every process and git hook that it starts."""
        return found.variables if (found := self.resources()) else {}

    async def read(self, query: Callable[[Tx], T]) -> T:
        return await self.store.db.read(query)

    async def say(self, activity: str) -> None:
        """Show what the step is doing now, such as `gates 2/3`."""
        self._saying.activity, self._saying.where = activity, None
        await self._update(summary=one_line(activity))

    async def _say_where(self, where: str) -> None:
        """Of a process on a pool."""
        if where != self._saying.where:
            self._saying.where = where
            said = ", ".join(filter(None, [self._saying.activity, where]))
            await self._update(summary=one_line(said, 400))

    async def observe(self, happening: Callable[[Tx], Sequence[Payload]]) -> None:
        """Record something that is true however the step ends, such as money spent.

        A replay gets here again, so `happening` returns no events if it is recorded already.
        """

        def observe(tx: Tx) -> None:
            for payload in happening(tx):
                self._claim.observe(tx, payload)

        await retry_commit(self.store, observe)

    async def pass_point_of_no_return(self) -> None:
        """From here a stop waits for the step to finish. Raises Refused if one came first."""

        def mark(tx: Tx) -> None:
            fresh = load(tx, steps.get(tx, self._claim.step.id))
            if fresh.must_stop:
                raise Refused("stopped")
            steps.save(tx, fresh.step.but(irrevocable=True))

        self.irrevocable = True
        await retry_commit(self.store, mark)

    async def _clear_suspicion(self) -> None:
        """A step that gets further, or that waits on a process, is not what kills engines."""
        if self._suspected:
            self._suspected = False
            await self._update(deaths=0)

    async def _update(self, **changes: object) -> None:
        step_id = self._claim.step.id
        await retry_commit(
            self.store, lambda tx: steps.save(tx, steps.get(tx, step_id).but(**changes))
        )
