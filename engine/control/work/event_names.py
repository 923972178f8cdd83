"""An event may have any name, since a script can emit it. So a typo is only warned of."""

from collections.abc import Iterable
from difflib import get_close_matches

from engine.formations.workflows.language.event_filter import SHORTHANDS
from stores.events import Payload
from stores.work.items import LIFECYCLE_EVENTS


def doubts_about(names: Iterable[str], *, only_near_misses: bool = False) -> list[str]:
    import engine.formations.catalog  # Defines every payload, and is slow to load.
    import engine.formations.polls  # noqa: F401

    known, doubts = {*SHORTHANDS, *LIFECYCLE_EVENTS, *_events_of(Payload)}, []
    for name in dict.fromkeys(it for it in names if it not in known):
        near = get_close_matches(name, known, n=1, cutoff=0.85 if only_near_misses else 0.6)
        if near or not only_near_misses:
            hint = "".join(f" Did you mean '{it}'?" for it in near)
            doubts.append(f"'{name}' is not an event that Foundry is known to emit.{hint}")
    return doubts


def _events_of(kind: type[Payload]) -> set[str]:
    return {getattr(kind, "EVENT", "")}.union(*map(_events_of, kind.__subclasses__()))
