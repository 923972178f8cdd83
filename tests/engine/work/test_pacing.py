from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from engine.work.pacing import Obstacle, Situation, Start, Stranded, Waits, plan
from stores.work.items import Kind, Lane, State, WorkItem

NOW = datetime(2027, 1, 31, 8, tzinfo=UTC)
_order = count()


def item(id_, project="app", **fields):
    return WorkItem(
        **{"lane": Lane.INTERACTIVE, "state": State.QUEUED} | fields,
        id=id_,
        project=project,
        objective="x",
        kind=Kind.TASK,
        origin="test",
        submitted_at=NOW - timedelta(days=1) + timedelta(seconds=next(_order)),
        reason="",
        root_event_id="evt",
    )


def verdicts(queued, max_running=2, **facts):
    planned = plan(queued, Situation(NOW, max_running, **facts))
    return {each.id: verdict for each, verdict in planned}


def test_each_rule_gives_its_reason_once_those_before_it_are_met():
    waiting = item("wi_a", not_before=NOW + timedelta(hours=1), depends_on=("wi_x", "wi_y"))
    facts = {
        "occupying": [item("wi_same"), item("wi_other", "other")],
        "states": {"wi_x": State.LANDED, "wi_y": State.RUNNING},
        "paused": [Lane.INTERACTIVE],
        "obstacle_to": lambda _: Obstacle("insufficient disk: 1 GB"),
    }
    assert verdicts([waiting], **facts)["wi_a"] == Waits("repository busy: wi_same")
    facts["occupying"] = [item("wi_1", "one"), item("wi_2", "two")]
    assert verdicts([waiting], **facts)["wi_a"] == Waits("host at capacity 2/2")
    del facts["occupying"]
    assert verdicts([waiting], **facts)["wi_a"] == Waits("not before 2027-01-31T09:00:00+00:00")
    waiting = waiting.but(not_before=NOW)
    assert verdicts([waiting], **facts)["wi_a"] == Waits("waits on wi_y")
    facts["states"]["wi_y"] = State.LANDED
    assert verdicts([waiting], **facts)["wi_a"] == Waits("lane paused")
    facts["paused"] = [Lane.CAMPAIGN]
    assert verdicts([waiting], **facts)["wi_a"] == Waits("insufficient disk: 1 GB")
    del facts["obstacle_to"]
    assert verdicts([waiting], **facts)["wi_a"] == Start()


@pytest.mark.parametrize("state", ["preserved", "needs_decision", "failed", "cancelled", None])
def test_a_dependency_that_cannot_land_strands_before_any_other_rule(state):
    states = {"wi_x": State(state)} if state else {}
    found = verdicts([item("wi_a", depends_on=("wi_x",))], occupying=[item("wi_b")], states=states)
    which = f"settled {state}" if state else "is not in the ledger"
    assert found["wi_a"] == Stranded(f"waits on wi_x, which {which}")


def test_interactive_goes_first_then_the_oldest_and_a_start_counts_against_the_rest():
    queued = [
        item("old", "one", lane=Lane.MAINTENANCE),
        item("newer", "two", lane=Lane.CAMPAIGN),
        item("typed", "three"),
        item("typed later", "three"),
    ]
    assert verdicts(queued) == {
        "typed": Start(),
        "typed later": Waits("repository busy: typed"),
        "old": Start(),
        "newer": Waits("host at capacity 2/2"),
    }


def test_projects_on_one_repository_take_turns():
    shared = {"api": "acme/mono", "web": "acme/mono"}
    found = verdicts([item("a", "api"), item("b", "web")], repositories=shared)
    assert found["b"] == Waits("repository busy: a")


def test_a_reservation_waits_for_every_repository_and_then_holds_them_all():
    scan = item("scan", "system", reserved_projects=("one", "two"))
    assert verdicts([scan], occupying=[item("a", "two")])["scan"] == Waits("repository busy: a")
    assert verdicts([scan, item("b", "one")]) == {
        "scan": Start(("one", "two")),
        "b": Waits("repository busy: scan"),
    }


def test_a_reservation_if_free_takes_all_or_none_and_never_waits():
    steer = item("steer", "own", reserved_projects=("one", "two"), reservation_if_free=True)
    assert verdicts([steer])["steer"] == Start(("one", "two"))
    assert verdicts([steer], occupying=[item("a", "two")])["steer"] == Start()


def test_an_obstacle_is_looked_for_only_where_it_could_decide():
    asked = []
    verdicts([item(f"wi_{n}", f"app-{n}") for n in range(50)], obstacle_to=asked.append)
    assert [each.id for each in asked] == ["wi_0", "wi_1"]
