"""Following what happens, from any process."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace
from functools import partial

from engine.control.host.engines import Launcher
from engine.control.work.merge_queue import entry_in, merge_queues
from engine.control.work.queue import activity_of
from engine.formations.hooks import WORK_HOOKS
from engine.work import parking
from engine.work.allowance import Allowances, Held
from engine.work.conditions import UNREADABLE, Conditions
from stores import events
from stores.database import Tx
from stores.disk.doorbell import listening
from stores.dispatch import chains, gathers
from stores.events import Event, Logged
from stores.store import Store
from stores.work import items
from stores.work.items import State, WorkItem

ENDINGS = ("work_item_settled", "work_item_cancelled")


@dataclass(frozen=True)
class Progress:
    events: list[Event]
    """Those since the last report."""
    activity: str
    """What it is doing, or why it waits."""
    waiting: bool
    done: bool
    remedy: str | None = None
    """For the cap or the outage that holds it."""


async def changes(store: Store, prompt: bool = True) -> AsyncGenerator[None, None]:
    """Yields at once, and then whenever the database or a settings file may have changed."""
    async with listening(store, prompt) as doorbell:
        await doorbell.wait(0)
        while True:
            yield
            while not await doorbell.wait():
                pass


async def latest_seq(store: Store) -> int:
    return await store.db.read(events.last_seq)


async def events_after(store: Store, seq: int, limit: int = 500) -> list[Logged]:
    return await store.db.read(partial(events.after, seq=seq, limit=limit))


async def first_since(store: Store, seq: int, event_type: str, **payload: str) -> Event | None:
    """Of a type, with these values in its payload."""
    found = await store.db.read(partial(events.of_types_after, types=[event_type], seq=seq))
    return next((it.event for it in found if payload.items() <= it.event.payload.items()), None)


async def watch(store: Store, after_seq: int | None = None) -> AsyncGenerator[Logged, None]:
    """Every event from now on, without end."""
    seq = await latest_seq(store) if after_seq is None else after_seq
    async with listening(store) as doorbell:
        while True:
            while batch := await events_after(store, seq):
                for logged in batch:
                    yield logged
                seq = batch[-1].seq
            await doorbell.wait()


async def follow(
    store: Store, root_id: str, *, start_engine: bool
) -> AsyncGenerator[Progress, None]:
    """Report on one root event's work until it has ended, or cannot go on without the owner."""
    launcher = Launcher(store)
    seq = (await store.db.read(partial(events.seq_of, id_=root_id)) or 1) - 1
    async with listening(store) as doorbell:
        while True:
            progress, seq = await store.db.read(
                partial(_progress, root_id=root_id, seq=seq, conditions=Conditions.of(store))
            )
            yield progress
            if progress.done:
                return
            if start_engine:
                await launcher.ensure()
            await doorbell.wait()


def _progress(tx: Tx, root_id: str, seq: int, conditions: Conditions) -> tuple[Progress, int]:
    in_trace = events.in_trace(tx, str(events.get(tx, root_id).trace_id), seq)
    ours = [one.event for one in in_trace if root_id in (one.event.id, one.filing.chain_id)]
    chain, item = chains.find(tx, root_id), items.with_root(tx, root_id)
    if item is None:  # Its work is that of the items that it has queued.
        ours = [it.event for it in in_trace if it.event in ours or it.event.event_type in ENDINGS]
    if chain is None:
        assert item is not None, "a root is either queued or started"
        progress = _queued(tx, item, ours, conditions)
    else:
        done = chain.finished_at is not None
        progress = _gathering(tx, root_id, ours, conditions) or Progress(
            ours, activity_of(tx, root_id), waiting=False, done=done
        )
        if item and item.merge_queue and (entry := entry_in(merge_queues(tx), item.id)):
            progress = replace(progress, activity=entry.summary(progress.activity))
        for waiting in parking.parked(tx, conditions, WORK_HOOKS):
            if waiting.item == item:
                remedy = waiting.obstacle.remedy if isinstance(waiting.obstacle, Held) else None
                progress = Progress(
                    ours, waiting.item.reason, waiting=True, done=waiting.needs_owner, remedy=remedy
                )
        if item and item.awaits_candidates:
            progress = _of_candidates(tx, item, ours, conditions)
    return progress, in_trace[-1].seq if in_trace else seq


def _of_candidates(tx: Tx, task: WorkItem, ours: list[Event], conditions: Conditions) -> Progress:
    """It is done only when no candidate can go on without the owner."""
    live = [it for it in items.candidates_for(tx, task.id) if it.state.is_live]
    each = [
        (it, _progress(tx, it.root_event_id, events.last_seq(tx), conditions)[0]) for it in live
    ]
    stuck = [(it, progress) for it, progress in each if progress.done]
    is_blocked = any(it.parked and not it.aside for it, _ in stuck)
    going = [it for it, progress in each if not progress.done and (it.started_at or not is_blocked)]
    if stuck and not going:
        first, progress = stuck[0]
        activity = f"candidate {first.candidate} ({first.id}): {progress.activity}"
        return replace(progress, events=ours, activity=activity)
    doing = "; ".join(f"candidate {it.candidate}: {progress.activity}" for it, progress in each)
    held = next((progress for _, progress in each if progress.remedy), None)
    if held and all(progress.waiting for _, progress in each):
        return replace(held, events=ours, done=False)
    return Progress(ours, doing or "choosing", waiting=False, done=False)


def _queued(tx: Tx, item: WorkItem, ours: list[Event], conditions: Conditions) -> Progress:
    held = Allowances(tx, conditions).before_starting(item)
    if held and held.reason == item.reason:
        return Progress(ours, held.reason, waiting=True, done=not held.until, remedy=held.remedy)
    if item.reason.startswith(UNREADABLE):
        return Progress(ours, item.reason, waiting=True, done=True, remedy="Mend that setting.")
    return Progress(ours, item.reason, waiting=True, done=not item.state.is_live)


def _gathering(tx: Tx, root_id: str, ours: list[Event], conditions: Conditions) -> Progress | None:
    roots = [child for it in gathers.waiting(tx) if it.chain_id == root_id for child in it.children]
    live = [it for root in roots if (it := items.with_root(tx, root)) and it.state.is_live]
    live = [it for it in live if not it.aside]
    if not live:
        return None
    running = [it for it in live if it.state is State.RUNNING and not it.parked]
    if not running:
        return replace(_queued(tx, live[0], ours, conditions), done=False)
    doing = "; ".join(f"{it.project}: {activity_of(tx, it.root_event_id)}" for it in running)
    return Progress(ours, f"{len(live)} of {len(roots)} to go; {doing}", waiting=False, done=False)


def carried_on_by(tx: Tx, root_id: str) -> list[WorkItem]:
    """The items in which an event goes on that was put into the middle of a formation."""
    chain = chains.find(tx, root_id)
    if chain is None or chain.item_id:
        return []
    ours = [it.event for it in events.in_trace(tx, chain.trace_id) if it.filing.chain_id == root_id]
    if any(event.gather_id for event in ours):  # It has waited for its own children.
        return []
    return [item for event in ours if (item := items.with_root(tx, event.id))]


async def later_roots(store: Store, root_id: str) -> list[str]:
    return [it.root_event_id for it in await store.db.read(partial(carried_on_by, root_id=root_id))]


async def result_of(store: Store, root_id: str, event_type: str) -> Event | None:
    """The last event of this type that a root led to."""
    return await store.db.read(partial(events.last_in_chain, chain_id=root_id, types=[event_type]))


async def succeeded(store: Store, root_id: str) -> bool:
    chain = await store.db.read(partial(chains.find, id_=root_id))
    return bool(chain and chain.success)
