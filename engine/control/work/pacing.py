"""Seeing and steering what starts next."""

import math
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass
from typing import Annotated

from engine.control.host.engines import Launcher
from engine.control.owner import operator, operator_origin, require_owner
from engine.work.conditions import Conditions
from engine.work.pacing import in_priority_order
from stores.database import Tx
from stores.disk.doorbell import listening
from stores.errors import InvalidInput
from stores.events import Payload
from stores.record import Omitted, Record, Timestamp
from stores.store import Store
from stores.work import items, outages, pauses
from stores.work.items import Kind, Lane, Section, State, WorkItem
from stores.work.outages import Outage


class PacingPaused(Payload):
    EVENT = "pacing_paused"
    REPEATS_PROJECT = False

    lanes: tuple[Lane, ...]
    paused: tuple[Lane, ...]
    operator_origin: str


class PacingResumed(PacingPaused):
    EVENT = "pacing_resumed"


class PacedItem(Record):
    id: str
    project: str
    repository: str
    kind: Kind
    lane: Lane
    state: State
    reason: str
    since: Timestamp
    reserved: Annotated[tuple[str, ...], Omitted] = ()
    reserved_if_free: Annotated[bool, Omitted] = False


class PacingView(Record):
    max_running: int
    running: int
    paused_lanes: tuple[Lane, ...]
    running_items: tuple[PacedItem, ...]
    waiting_items: tuple[PacedItem, ...]
    provider_outages: Annotated[tuple[Outage, ...], Omitted] = ()
    max_gates: int | None = None
    merging: Annotated[int, Omitted] = 0
    """Items in a merge queue. They hold no slot, so they are not among those `running`."""
    parallel: Annotated[dict[str, int], Omitted] = {}  # noqa: RUF012
    """The projects in which more than one item may work."""
    on_pools: Annotated[int, Omitted] = 0
    """They count against their pools, so they are not among those `running` either."""

    @property
    def in_flight(self) -> int:
        """What a drain waits for."""
        return self.running + self.merging + self.on_pools


@dataclass(frozen=True)
class Slots:
    running: int
    max_running: int
    paused_lanes: tuple[Lane, ...]
    merging: int = 0
    on_pools: int = 0


@dataclass(frozen=True)
class Caps:
    """In dollars. None means no cap."""

    per_day: float | None
    per_item: float | None


@dataclass(frozen=True)
class Draining:
    settled: list[WorkItem]
    """Since the last report."""
    running: list[WorkItem]


async def slots(store: Store) -> Slots:
    """Cheap however long the queue is."""
    occupying, paused = await store.db.read(lambda tx: (items.occupying(tx), pauses.paused(tx)))
    running, merging, on_pools = _in_flight(occupying)
    return Slots(running, Conditions.of(store).pacing.max_running, paused, merging, on_pools)


def _in_flight(occupying: Collection[WorkItem]) -> tuple[int, int, int]:
    """On this host, in a merge queue, and on pools."""
    pools = [item.pool for item in occupying if item.holds_slot]
    merging = sum(item.is_merging for item in occupying)
    return pools.count(None), merging, len(pools) - pools.count(None)


async def show(store: Store) -> PacingView:
    from engine.work import scheduler  # The first frame needs only `slots`.

    conditions = Conditions.of(store)

    def read(tx: Tx) -> PacingView:
        situation = scheduler.read_situation(tx, [], conditions)

        def paced(item: WorkItem) -> PacedItem:
            return PacedItem(
                **{
                    name: getattr(item, name)
                    for name in ("id", "project", "kind", "lane", "state", "reason")
                },
                repository=situation.repository(item.project),
                since=item.placed_at,
                reserved=tuple(map(situation.repository, item.reserved_projects)),
                reserved_if_free=item.reservation_if_free,
            )

        running = sorted(situation.occupying, key=lambda item: item.placed_at)
        here, merging, on_pools = _in_flight(running)
        return PacingView(
            max_running=situation.max_running,
            max_gates=conditions.pacing.gate_limit,
            running=here,
            merging=merging,
            on_pools=on_pools,
            parallel={name: most for name, most in situation.at_once.items() if most > 1},
            paused_lanes=tuple(situation.paused),
            provider_outages=tuple(outages.current(tx).values()),
            running_items=tuple(map(paced, running)),
            waiting_items=tuple(
                map(paced, in_priority_order(items.in_section(tx, Section.QUEUED)))
            ),
        )

    return await store.db.read(read)


async def pause(
    store: Store, lanes: Collection[Lane], origin: str | None = None
) -> tuple[Lane, ...]:
    """Running work is untouched. Returns every lane that is now paused."""
    return await _switch(store, PacingPaused, lanes, origin)


async def resume(
    store: Store, lanes: Collection[Lane], origin: str | None = None
) -> tuple[Lane, ...]:
    return await _switch(store, PacingResumed, lanes, origin)


async def set_max_running(store: Store, max_running: int) -> None:
    await require_owner(store)
    if max_running < 1:
        raise InvalidInput("At least one item must be able to run. To start none, pause the lanes.")
    await store.pacing.update(lambda pacing: pacing.but(max_running=max_running))


def caps(store: Store) -> Caps:
    pacing = store.pacing.read()
    return Caps(pacing.max_usd_per_day, pacing.max_usd_per_item)


async def set_caps(store: Store, to: Caps) -> None:
    await require_owner(store)
    if not all(usd is None or 0 <= usd < math.inf for usd in (to.per_day, to.per_item)):
        raise InvalidInput("A cap is a number of dollars, zero or more.")
    await store.pacing.update(
        lambda pacing: pacing.but(max_usd_per_day=to.per_day, max_usd_per_item=to.per_item)
    )


async def drain(
    store: Store, origin: str | None = None, *, start_engine: bool
) -> AsyncGenerator[Draining, None]:
    """Pause every lane, then report until nothing runs. The lanes stay paused."""
    await pause(store, tuple(Lane), origin)
    launcher = Launcher(store)
    before: list[WorkItem] = []

    def look(tx: Tx) -> Draining:
        ended = (items.get(tx, item.id) for item in before)
        running = [item for item in items.occupying(tx) if not item.parked]
        return Draining([item for item in ended if not item.occupying], running)

    async with listening(store) as doorbell:
        while True:
            report = await store.db.read(look)
            yield report
            if not (before := report.running):
                return
            if start_engine:
                await launcher.ensure()
            await doorbell.wait()


async def _switch(
    store: Store, event: type[PacingPaused], lanes: Collection[Lane], origin: str | None
) -> tuple[Lane, ...]:
    from engine.core.recording import record, root_envelope
    from engine.work import scheduler

    await require_owner(store)
    conditions = Conditions.of(store)

    def switch(tx: Tx) -> tuple[Lane, ...]:
        before = set(pauses.paused(tx))
        pauses.save(tx, before - set(lanes) if event is PacingResumed else before | set(lanes))
        paused, named = pauses.paused(tx), tuple(lane for lane in Lane if lane in lanes)
        switched = event(lanes=named, paused=paused, operator_origin=operator_origin(origin))
        record(tx, switched, root_envelope("system", operator()))
        scheduler.refresh_reasons(tx, conditions)
        return paused

    return await store.db.transaction(switch)
