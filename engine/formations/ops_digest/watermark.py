"""How far the digests have got.

A time alone cannot say: events share instants, arrive late and are dated in the future. So each
reported event is remembered, back to a horizon before which nothing is looked at. Both are rows,
and commit with the step. The watermark file is for scripts, and sets a new home's first horizon.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from engine.formations.ops_digest.payloads import OpsObserved
from engine.formations.routine import write_report
from stores import marks, reported, times
from stores.database import Tx

_HORIZON = "ops_digest_horizon"
_FIRST_LOOK_BACK = timedelta(hours=24)
_MEMORY = timedelta(days=30)


def horizon(tx: Tx, watermark: Path) -> datetime:
    if (known := marks.get(tx, _HORIZON)) is not None:
        return datetime.fromtimestamp(known, UTC)
    written, now = _read(watermark), times.now()
    return min(written, now) if written else now - _FIRST_LOOK_BACK


def pin(tx: Tx, moment: datetime) -> None:
    """Even when the gate stays shut, or a slow trickle would slide out of the first day's view."""
    marks.put(tx, _HORIZON, moment.timestamp())


def remember(tx: Tx, observed: OpsObserved, observed_at: datetime) -> None:
    reported.add(tx, {event.key: event.occurred_at for event in observed.events})
    moved = observed_at - _MEMORY
    if not observed.deferred and moved.timestamp() > (marks.get(tx, _HORIZON) or 0):
        pin(tx, moved)
        reported.forget_before(tx, moved)


def advance(watermark: Path, moment: datetime) -> None:
    write_report(watermark, times.rfc3339(max(moment, _read(watermark) or moment)) + "\n")


def _read(watermark: Path) -> datetime | None:
    with suppress(OSError, ValueError):
        return datetime.fromisoformat(watermark.read_text("utf-8-sig").strip()).astimezone(UTC)
    return None
