"""Changing the sentinels, and firing one by hand."""

from collections.abc import Callable

from engine.control.owner import require_owner
from engine.control.upkeep.schedule import Scheduled, get_sentinel
from engine.control.work.workflows import require_startable
from engine.formations.catalog import build_router, is_routine, is_work_root, warning_if_unheard
from engine.formations.emission import require_readable, wire_name
from engine.hosting.due_firings import find_due
from engine.hosting.sentinel_timer import StillGoing, fire
from stores import times
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.events import Event, Throttle
from stores.hosting import firings
from stores.hosting.firings import Firing, FiringHistory, FiringKind
from stores.record import Json
from stores.settings.document import validate
from stores.settings.sentinels import Sentinel, Sentinels
from stores.store import Store
from stores.text import storable


async def set_enabled(store: Store, name: str, enabled: bool) -> Scheduled:
    await _change(store, name, lambda stored: stored.switching(name, enabled))
    return await get_sentinel(store, name)


async def toggle(store: Store, name: str) -> Scheduled:
    await _change(store, name, lambda it: it.switching(name, not it.get(name).enabled))
    return await get_sentinel(store, name)


async def add(
    store: Store,
    name: str,
    cron: str,
    event_type: str,
    project: str,
    payload: Json,
    throttle: Throttle = Throttle.FULL,
) -> Scheduled:
    """What would be refused in the night is refused now."""
    project = storable(project).strip()
    event_type = wire_name(storable(event_type), project)
    emit = {"event_type": event_type, "project": project, "payload": payload, "throttle": throttle}
    written = {"name": storable(name), "schedule": {"cron": storable(cron)}, "emit": emit}
    new = validate(Sentinel, written, "the new sentinel")
    require_readable(build_router(store), event_type, payload)
    if is_work_root(event_type) and not (is_routine(event_type) and project == "system"):
        if project == "system":
            raise InvalidInput(f"{event_type} is for one project. Name it with --project.")
        store.registry.read().get(project)
    await require_startable(store, event_type, project, payload)
    await _change(store, new.name, lambda stored: stored.adding(new))
    return await get_sentinel(store, new.name)


async def remove(store: Store, name: str) -> Sentinel:
    removed = store.sentinels.read().seeded().get(name)
    await _change(store, name, lambda stored: stored.without(name))
    return removed


async def run_now(store: Store, name: str) -> Event:
    """Even a disabled one. Its schedule is not affected."""
    await require_owner(store)
    sentinel, router = store.sentinels.read().seeded().get(name), build_router(store)

    def fire_by_hand(tx: Tx) -> Event:
        history = _history_of(tx, sentinel)
        event = fire(tx, router, sentinel, history)
        by_hand = Firing(at=event.occurred_at, fate=FiringKind.BY_HAND, event_id=event.id)
        firings.save(tx, history.noting(by_hand))
        return event

    try:
        return await store.db.transaction(fire_by_hand)
    except StillGoing as overlap:
        raise Refused(f"{name} was not fired: {overlap}.") from None


def warning_for(sentinel: Sentinel) -> str | None:
    return warning_if_unheard(wire_name(sentinel.emit.event_type, sentinel.emit.project))


async def _change(store: Store, name: str, change: Callable[[Sentinels], Sentinels]) -> None:
    """Noted at once, so that what counts as missed is right even if no engine is running."""
    await require_owner(store)
    changed = await store.sentinels.update(lambda stored: change(stored.seeded()))

    def note(tx: Tx) -> None:
        firings.keep_only(tx, [each.name for each in changed.sentinels])
        for sentinel in changed.sentinels:
            if sentinel.name == name:
                firings.save(tx, _history_of(tx, sentinel))

    await store.db.transaction(note)


def _history_of(tx: Tx, sentinel: Sentinel) -> FiringHistory:
    """Up to date, unless that would take a firing from the engine that is about to make it."""
    stored = firings.find(tx, sentinel.name)
    found = find_due(sentinel, stored, times.now())
    return stored if stored and found.due else found.history
