"""How much work finishes by itself, what a landing takes, and what gets in the way."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import median

from stores.record import Json, Record, Timestamp
from stores.store import Store
from stores.work import stats as stored
from stores.work.stats import Ending, Grouping, Totals

__all__ = ["CauseCount", "FlakyGate", "Grouping", "Outcomes", "Stats", "stats"]

_NEEDED_OWNER = (Ending.LANDED_WITH_OWNER, Ending.WAITING, Ending.RESUMED, Ending.CLOSED)
_LANDED = (Ending.FIRST_TIME, Ending.AFTER_REPAIR, Ending.LANDED_WITH_OWNER)


class Outcomes(Record):
    """Counts of pieces of work. The first three add up to `pieces`."""

    key: str
    landed_first_time: int
    landed_after_repair: int
    needed_owner: int
    pieces: int
    landed: int
    """With the owner or without."""
    waiting: int
    resumed: int
    reverted: int
    nothing_to_land: int
    """Cancelled, or finished with no change. No other figure includes them."""
    usd: float
    unmeasured_runs: int
    usd_per_landing: float | None
    """Work that never landed is part of what a landing costs."""
    median_seconds_to_land: float | None


class CauseCount(Record):
    cause: str
    count: int


class FlakyGate(Record):
    project: str
    gate: str
    count: int


class Stats(Record):
    since: Timestamp
    by: Grouping
    total: Outcomes
    groups: tuple[Outcomes, ...]
    repair_causes: tuple[CauseCount, ...]
    owner_causes: tuple[CauseCount, ...]
    flaky_gates: tuple[FlakyGate, ...]

    def to_output(self) -> Json:
        """With the total's figures at the top level."""
        fields = super().to_output()
        total: Json = fields.pop("total")
        del total["key"]
        return total | fields


async def stats(store: Store, since: datetime, by: Grouping = Grouping.PROJECT) -> Stats:
    found, flakes = await store.db.read(
        lambda tx: (stored.totals(tx, since, by), stored.flakes(tx, since)), slow=True
    )
    keys = sorted({each.key for each in found if each.ending is not Ending.NOTHING_TO_LAND})
    return Stats(
        since=since,
        by=by,
        total=_outcomes("total", found),
        groups=tuple(_outcomes(key, [it for it in found if it.key == key]) for key in keys),
        repair_causes=_commonest(each.repairs for each in found),
        owner_causes=_commonest(each.stops for each in found if each.ending in _NEEDED_OWNER),
        flaky_gates=tuple(FlakyGate(**vars(each)) for each in flakes),
    )


def _outcomes(key: str, found: Sequence[Totals]) -> Outcomes:
    def pieces(*endings: Ending) -> int:
        return sum(each.pieces for each in found if each.ending in endings)

    counted = [each for each in found if each.ending is not Ending.NOTHING_TO_LAND]
    usd, landed = sum(each.usd for each in counted), pieces(*_LANDED)
    unmeasured = sum(each.unmeasured_runs for each in counted)
    seconds = [it for each in counted if each.ending in _LANDED for it in each.seconds_to_land]
    return Outcomes(
        key=key,
        landed_first_time=pieces(Ending.FIRST_TIME),
        landed_after_repair=pieces(Ending.AFTER_REPAIR),
        needed_owner=pieces(*_NEEDED_OWNER),
        pieces=sum(each.pieces for each in counted),
        landed=landed,
        waiting=pieces(Ending.WAITING),
        resumed=pieces(Ending.RESUMED),
        reverted=sum(each.reverted for each in counted),
        nothing_to_land=pieces(Ending.NOTHING_TO_LAND),
        usd=round(usd, 9),
        unmeasured_runs=unmeasured,
        usd_per_landing=round(usd / landed, 9) if landed and (usd or not unmeasured) else None,
        median_seconds_to_land=round(median(seconds), 1) if seconds else None,
    )


def _commonest(counts: Iterable[Counter[str]]) -> tuple[CauseCount, ...]:
    merged: Counter[str] = Counter()
    for cause, count in sum(counts, Counter()).items():
        merged[_plainly(cause)] += count
    ranked = sorted(merged.items(), key=lambda pair: (-pair[1], pair[0]))
    return tuple(CauseCount(cause=cause, count=count) for cause, count in ranked)


def _plainly(cause: str) -> str:
    """`land_blocked` also says when a conflict or a red gate was met, which would split a count."""
    if cause.endswith("_conflict"):
        return "conflict"
    return "gates" if cause.endswith("_gates_failed") else cause
