"""Taking one change through its project's merge queue.

There is no central runner. Each entry's own landing step rebases and gates it in its own worktree,
and follows `queue_rules` from what the others have stored. A *round* is one try on one parent.
Its parent and its end are journalled, so a restart rejoins the round and adopts its gates.
"""

from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from itertools import count
from types import NoneType

from engine.change.landing import queue_rules
from engine.change.landing.land import Offer, blocked, gate, judge, rebase, try_to_land
from engine.change.landing.queue_rules import Queue
from engine.change.landing.queue_state import SharedQueue, resize_window
from engine.change.workspace import Workspace
from engine.gateways.waiting import first_of
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Payload
from stores.record import Record
from stores.text import one_line
from stores.work.items import LandBlocked
from stores.work.merge_queue import EntryState, MergeQueueJoined, MergeQueueLeft
from stores.work.runs import failures

MOST_OVERTAKINGS = 5
"""Times that someone else may move trunk while a change is next to land."""
_WAITING = "waiting its turn"


class _Round(Record):
    offer: Offer
    """Unless it has ended, the change is to be tried on another parent."""
    overtaken: bool = False
    passed: bool = False


async def through_queue(space: Workspace, remarks: str) -> Offer:
    entry, once, overtakings = _Entry(space, remarks), space.step.journal.once, 0
    await once("queue-join", NoneType, entry.join)
    for number in count():
        done = await once(f"round-{number}", _Round, partial(entry.round, f"queued{number}"))
        offer, overtakings = done.offer, overtakings + done.overtaken
        if done.passed:
            entry.passed.append(offer)
        if overtakings > MOST_OVERTAKINGS:
            moved = f"trunk moved {overtakings} times while it was next to land"
            offer = offer.but(ended=blocked(LandBlocked.TRUNK_MOVED_REPEATEDLY, moved))
        if offer.ended:
            break
    await entry.leave(offer)
    return offer


async def withdraw(space: Workspace, reason: str) -> None:
    """Takes it out of the queue, if it is in it, through no fault of the change."""

    def rule(_: Tx, queue: Queue) -> tuple[Queue, list[Payload]]:
        if space.run.item_id not in queue_rules.places(queue):
            return queue, []
        left = MergeQueueLeft(success=False, reason=reason)
        return queue_rules.left(queue, space.run.item_id), [left]

    await SharedQueue(space.step).change(rule)


def _fault(offer: Offer) -> str:
    """It does not name trunk, since the fault may lie with a change ahead."""
    if offer.ended is None:
        return f"it fails {failures(offer.results)}"
    if offer.setback and offer.setback.conflict:
        return one_line(f"it conflicts in {', '.join(offer.setback.conflict.paths)}")
    return one_line(offer.ended.note)


class _Entry:
    def __init__(self, space: Workspace, remarks: str) -> None:
        self._space = space
        self._remarks = remarks
        self._id = space.run.item_id
        self._once = space.step.journal.once
        self._queue = SharedQueue(space.step)
        self._approved = Offer.of(space)
        self.passed = [self._approved]

    async def join(self) -> None:
        def rule(tx: Tx, queue: Queue) -> tuple[Queue, list[Payload]]:
            after = queue_rules.joined(queue, self._id)
            position = queue_rules.places(after)[self._id].position + 1
            return after, [] if after == queue else [MergeQueueJoined(position=position)]

        await self._queue.change(rule)

    async def round(self, label: str) -> _Round:
        parent = await self._once(f"parent-{label}", str, self._take_parent)
        offer = await self._try_on(parent, label)
        if offer is None:
            return _Round(offer=self._approved)
        passed = not offer.ended and not failures(offer.results)
        undecided = _Round(offer=offer.but(ended=None, setback=None), passed=passed)
        await self._space.step.say(_WAITING)
        if not (await self._queue.until(lambda place, _: place.is_head or not place.stands)).stands:
            return undecided
        if not passed:
            if await self._once(f"trunk-{label}", str, self._trunk) != parent:
                return undecided.but(overtaken=True)
            offer = offer if offer.ended else await judge(self._space, offer, label)
            if offer.ended:
                return _Round(offer=offer)
            await self._mark(f"cleared-{label}", EntryState.PASSED, offer)
        tried = await try_to_land(self._space, offer, self._remarks, label)
        return _Round(offer=offer.but(ended=tried.ended), overtaken=not tried.ended, passed=True)

    async def leave(self, offer: Offer) -> None:
        landing = offer.ended
        assert landing is not None
        reason = one_line(landing.describe(self._space.run.target))

        def rule(tx: Tx, queue: Queue) -> tuple[Queue, list[Payload]]:
            if self._id not in queue_rules.places(queue):
                return queue, []
            if landing.commit or offer.setback:
                resize_window(tx, self._space.step.item.project, landed=bool(landing.commit))
            after = queue_rules.left(queue, self._id, landing.commit)
            return after, [MergeQueueLeft(success=not landing.blocked, reason=reason)]

        await self._queue.change(rule)

    async def _take_parent(self) -> str:
        step = self._space.step
        await step.processes.end_running()  # The gates of a round that was given up.
        await step.say(_WAITING)
        place = await self._queue.until(lambda place, window: place.may_build(window))
        parent = place.parent or await self._trunk()
        await self._queue.change(
            lambda _, queue: (queue_rules.rebasing(queue, self._id, parent, place.is_head), [])
        )
        return parent

    async def _trunk(self) -> str:
        """If there is no telling, the attempt to land will say why."""
        with suppress(FoundryError):
            return await (await self._space.trunk(fetch=True)).newest()
        return self._approved.parent

    async def _try_on(self, parent: str, label: str) -> Offer | None:
        """None if a change ahead failed, or left, before its gates had finished."""
        space, offer = self._space, self._approved
        if parent == offer.parent:
            await self._once(f"restore-{label}", NoneType, self._restore)
        elif not (offer := await rebase(space, offer, parent, label)).ended:
            await self._mark(f"gating-{label}", EntryState.GATING, offer)
            gated = await self._while_it_stands(gate(space, offer, label, self.passed))
            if gated is None:
                return None
            offer = gated
        failed = offer.ended or failures(offer.results)
        await self._mark(
            f"tried-{label}", EntryState.FAILED if failed else EntryState.PASSED, offer
        )
        return offer

    async def _while_it_stands(self, gating: Coroutine[object, object, Offer]) -> Offer | None:
        async def displaced() -> None:
            await self._queue.until(lambda place, _: not place.stands)

        return await first_of(gating, displaced())

    async def _restore(self) -> None:
        if await self._space.worktree.head() != self._approved.candidate:
            await self._space.restore(self._approved.candidate)

    async def _mark(self, key: str, state: EntryState, offer: Offer) -> None:
        """Once only, or a replay would unsettle the entries behind."""
        fault = _fault(offer) if state is EntryState.FAILED else None

        def rule(tx: Tx, queue: Queue) -> tuple[Queue, list[Payload]]:
            entry = queue[self._id].but(state=state, candidate=offer.candidate, fault=fault)
            return {**queue, self._id: entry}, []

        await self._once(key, NoneType, partial(self._queue.change, rule))
