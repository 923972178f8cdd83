import pytest

from engine.formations.workflows.language.event_filter import EventFilter, matches
from engine.formations.workflows.language.templates import TemplateFault
from stores import times
from stores.events import Event, Throttle
from stores.record import Json

LANDING: Json = {"state": "landed", "kind": "task", "disposition": {"landed_commit": "abc"}}
SUPERSEDED = {"landed_commit": "abc", "superseded": True}


def event(payload: Json, event_type: str = "work_item_settled") -> Event:
    now = times.now()
    return Event(
        id="evt_1",
        event_type=event_type,
        project="app",
        occurred_at=now,
        recorded_at=now,
        payload=payload,
    )


@pytest.mark.parametrize(
    ("wanted", "payload", "expected"),
    [
        ({"event": "landed"}, LANDING, True),
        ({"event": "landed"}, {"state": "landed"}, False),
        ({"event": "landed"}, LANDING | {"disposition": SUPERSEDED}, False),
        ({"event": "failed"}, LANDING, False),
        ({"event": "failed"}, {"state": "failed"}, True),
        ({"event": "needs_you"}, {"state": "preserved"}, True),
        ({"event": "work_item_started"}, LANDING, False),
        ({"event": "landed", "project": "other"}, LANDING, False),
        ({"event": "landed", "where": {"kind": ["task", "release"]}}, LANDING, True),
        ({"event": "landed", "where": {"kind": "release"}}, LANDING, False),
        ({"event": "landed", "where": {"disposition.landed_commit": "abc"}}, LANDING, True),
        ({"event": "landed", "where": {"kind.of.thing": "task"}}, LANDING, False),
        (
            {"event": "work_item_settled", "where": {"n": "7", "is": True}},
            {"n": 7, "is": True},
            True,
        ),
        (
            {"event": "work_item_settled", "where": {"labels": "bug"}},
            {"labels": ["ui", "bug"]},
            True,
        ),
        ({"event": "landed", "when": "event.payload.kind == 'task'"}, LANDING, True),
        ({"event": "landed", "when": "event.project != 'app'"}, LANDING, False),
    ],
)
def test_a_filter_takes_only_what_it_describes(wanted: Json, payload: Json, expected: bool) -> None:
    assert matches(EventFilter.model_validate(wanted), event(payload), "app") is expected


def test_a_filter_hears_its_own_project_unless_told_otherwise_and_never_a_dry_run() -> None:
    assert not matches(EventFilter(event="landed"), event(LANDING), "other")
    assert matches(EventFilter(event="landed", project="*"), event(LANDING), "other")
    dry = event(LANDING).but(throttle=Throttle.DRY_RUN)
    assert not matches(EventFilter(event="landed"), dry, "app")


def test_a_condition_on_what_the_event_lacks_is_a_fault() -> None:
    with pytest.raises(TemplateFault, match="colour"):
        matches(EventFilter(event="landed", when="event.payload.colour"), event(LANDING), "app")
