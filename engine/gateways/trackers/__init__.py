"""Where intent is kept. A reference starts with the name of its tracker, as in `et:goal:ID`."""

from collections.abc import Callable

from engine.gateways.git import Repository
from engine.gateways.trackers.epilogue import Epilogue
from engine.gateways.trackers.tracker import Intent, Piece, Tracker, TrackerError
from stores.errors import InvalidInput
from stores.home import Home
from stores.missions.initiatives import DeriveSource

__all__ = ["Intent", "Piece", "Tracker", "TrackerError", "tracker_for"]

_TRACKERS: dict[str, Callable[[Repository, DeriveSource], Tracker]] = {"et": Epilogue}


async def tracker_for(home: Home, source: DeriveSource) -> Tracker:
    kind = _TRACKERS.get(source.ref.partition(":")[0].lower())
    if kind is None:
        known = ", ".join(f"{name}:" for name in _TRACKERS)
        raise InvalidInput(f"'{source.ref}' names no tracker. Start it with one of: {known}")
    return kind(await Repository.open(home, source.repo), source)
