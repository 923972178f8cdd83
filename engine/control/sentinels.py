"""Seeing and switching the scheduled triggers."""

from dataclasses import dataclass
from datetime import datetime

from engine.control.owner import require_owner
from stores import times
from stores.record import Json
from stores.settings.sentinels import Sentinel, Sentinels
from stores.store import Store


@dataclass(frozen=True)
class Scheduled:
    sentinel: Sentinel

    @property
    def next_fire_at(self) -> datetime | None:
        return self.sentinel.schedule.next_after(times.now()) if self.sentinel.enabled else None

    def to_output(self) -> Json:
        due = self.next_fire_at
        return self.sentinel.to_output() | {"next_fire_at": due and times.rfc3339(due)}


def list_sentinels(store: Store) -> list[Scheduled]:
    return [Scheduled(sentinel) for sentinel in store.sentinels.read().seeded().sentinels]


def get_sentinel(store: Store, name: str) -> Scheduled:
    return Scheduled(store.sentinels.read().seeded().get(name))


async def set_enabled(store: Store, name: str, enabled: bool) -> Scheduled:
    def switch(stored: Sentinels) -> Sentinels:
        seeded = stored.seeded()
        chosen = seeded.get(name)
        switched = (s.but(enabled=enabled) if s is chosen else s for s in seeded.sentinels)
        return seeded.but(sentinels=tuple(switched))

    await require_owner(store)
    return Scheduled((await store.sentinels.update(switch)).get(name))
