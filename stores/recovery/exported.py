"""Reading back the exported events, for what a copy of the database does not know."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ValidationError

from stores import events, marks, times
from stores.database import Tx
from stores.events import Event
from stores.home import Home

_AFRESH = "began_afresh_at"


def begin_afresh(tx: Tx) -> None:
    """What has been exported so far is no part of this database's history."""
    marks.put(tx, _AFRESH, times.now().timestamp())


def unknown_to(tx: Tx, home: Home) -> Iterator[Event]:
    """Those that came after the database's last, in order."""
    since = _known_until(tx)
    for event in _exported(home, f"{since:%Y-%m}"):
        if event.recorded_at >= since and events.seq_of(tx, event.id) is None:
            yield event


def are_of_another_home(tx: Tx, home: Home) -> bool:
    """They cover a time that the database covers, and the two have no event in common."""
    if not events.last_seq(tx):
        return False
    month, overlap = f"{_known_until(tx):%Y-%m}", False
    for event in _exported(home, ""):
        if events.is_own(tx, event.id):
            return False
        overlap |= f"{event.recorded_at:%Y-%m}" <= month and not _is_given_up(tx, event)
    return overlap


def _is_given_up(tx: Tx, event: Event) -> bool:
    imported = events.seq_of(tx, event.id) is not None
    return imported or event.recorded_at.timestamp() < (marks.get(tx, _AFRESH) or 0)


def _known_until(tx: Tx) -> datetime:
    last = [it.event.recorded_at for it in events.after(tx, max(events.last_seq(tx) - 1, 0))]
    return max([datetime.fromtimestamp(marks.get(tx, _AFRESH) or 0, UTC), *last])


def _exported(home: Home, first_month: str) -> Iterator[Event]:
    for path in sorted(home.events.glob("[0-9][0-9][0-9][0-9]-[0-9][0-9].jsonl")):
        if path.stem >= first_month:
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValidationError):  # Such as a line that a crash cut short.
                        yield Event.model_validate_json(line)
