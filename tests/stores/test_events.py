import hashlib
import json
from datetime import UTC, datetime

import pytest

from stores import events, times
from stores.disk.event_log import EventLog
from stores.events import Envelope, Filing
from stores.work.source import Source

MOMENT = datetime(2027, 1, 31, 23, 59, 59, 250_000, tzinfo=UTC)


def add(store, payload=None, **envelope):
    where = Envelope(project="app", **envelope)
    return store.db.transaction(
        lambda tx: events.append(tx, "noted", payload or {}, where, Filing())
    )


def exported(store):
    paths = sorted(store.home.events.glob("*"))
    return [json.loads(line)["id"] for path in paths for line in path.read_text().splitlines()]


async def test_the_id_and_the_line_have_the_documented_form(store, monkeypatch):
    monkeypatch.setattr(times, "now", lambda: MOMENT)
    event = await add(
        store, {"b": {"z": 1, "y": "é"}, "a": None}, span_id="s", source=Source.parse("sentinel:x")
    )
    payload = '{"a":null,"b":{"y":"é","z":1}}'
    digest = hashlib.sha256(f"notedapp2027-01-31T23:59:59.250+00:00{payload}".encode()).hexdigest()
    assert event.to_line() == (
        f'{{"id":"evt_{digest[:24]}","event_type":"noted","project":"app",'
        '"occurred_at":"2027-01-31T23:59:59.250Z","recorded_at":"2027-01-31T23:59:59.250Z",'
        f'"throttle":"full","span_id":"s","source":{{"kind":"sentinel","ref":"x"}},"payload":{payload}}}'
    )
    assert await store.db.read(lambda tx: events.get(tx, event.id)) == event


async def test_twins_in_one_instant_get_their_own_ids(store, monkeypatch):
    monkeypatch.setattr(times, "now", lambda: MOMENT)
    assert len({(await add(store)).id for _ in range(3)}) == 3


@pytest.mark.parametrize("torn", [0, 1, 40])
async def test_each_event_is_exported_once_across_restarts_months_and_a_torn_line(
    store, monkeypatch, torn
):
    monkeypatch.setattr(times, "now", lambda: MOMENT)
    ids = [(await add(store)).id for _ in range(2)]
    await EventLog(store).export()
    january = store.home.events / "2027-01.jsonl"
    january.write_bytes(january.read_bytes()[: -torn or None])
    monkeypatch.setattr(times, "now", lambda: MOMENT.replace(month=2, day=1))
    ids.append((await add(store)).id)
    for _ in range(2):
        await EventLog(store).export()
    assert exported(store) == ids
    assert len(january.read_text().splitlines()) == 2
