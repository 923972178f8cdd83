from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from engine.work.pacing import Obstacle, Situation, Start, Stranded, Waits, plan
from stores.work.items import Kind, Lane, State, WorkItem
from stores.work.merge_queue import QueueEntry
from stores.work.source import Source, SourceKind

NOW = datetime(2027, 1, 31, 8, tzinfo=UTC)
_order = count()


def item(id_, project="app", **fields):
    return WorkItem(
        **{"lane": Lane.INTERACTIVE, "state": State.QUEUED, "kind": Kind.TASK} | fields,
        id=id_,
        project=project,
        objective="x",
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


def side_by_side(queued, occupying=(), **facts):
    found = verdicts(queued, 8, occupying=occupying, at_once={"app": 2, "twin": 2}, **facts)
    return [getattr(found[it.id], "reason", "start") for it in queued]


def test_as_many_work_in_a_repository_as_parallel_allows():
    in_queue = item("wi_queued", merge_queue=QueueEntry(turn=1))
    reasons = side_by_side([item("wi_a"), item("wi_b"), item("wi_c")], [in_queue])
    assert reasons == ["start", "start", "repository busy: 2/2 at work"]


def test_two_checkouts_of_one_repository_still_take_turns():
    same = {"app": "owner/app", "twin": "owner/app"}
    reasons = side_by_side([item("wi_a"), item("wi_b", "twin")], repositories=same)
    assert reasons == ["start", "repository busy: wi_a"]


@pytest.mark.parametrize(
    "sequence",
    [
        {"campaign": "adopt"},
        {"source": Source(kind=SourceKind.CAMPAIGN, ref="adopt")},
        {"source": Source(kind=SourceKind.BUCKET, ref="units")},
    ],
)
def test_a_campaign_or_a_bucket_stays_in_order_beside_other_work(sequence):
    reasons = side_by_side([item("wi_2", **sequence), item("wi_task")], [item("wi_1", **sequence)])
    assert reasons == ["repository busy: wi_1", "start"]


@pytest.mark.parametrize(
    "fields", [{"kind": Kind.RELEASE}, {"project": "system", "reserved_projects": ("app",)}]
)
def test_work_that_must_be_alone_is_and_later_work_does_not_starve_it(fields):
    alone, later = item("wi_alone", lane=Lane.MAINTENANCE, **fields), item("wi_later")
    in_queue = item("wi_queued", merge_queue=QueueEntry(turn=1))
    kept_out = "repository busy: wi_alone needs it alone"
    assert side_by_side([alone, later], [in_queue]) == ["repository busy: wi_queued", kept_out]
    assert side_by_side([alone, later]) == ["start", kept_out]
    assert side_by_side([later], [alone]) == ["repository busy: wi_alone"]


def test_a_release_that_could_not_start_anyway_holds_nobody_back():
    release, later = item("wi_release", kind=Kind.RELEASE), item("wi_later")
    tomorrow = release.but(not_before=NOW + timedelta(days=1))
    assert side_by_side([tomorrow, later], [item("wi_1")])[1] == "start"
    assert side_by_side([release, later], [item("wi_1", parked=True)])[1] == "start"


def test_work_on_a_pool_counts_against_it_and_not_against_this_host():
    began = {"state": State.RUNNING, "started_at": NOW}
    facts = {
        "run_on": dict.fromkeys(["one", "two", "three", "four", "moved"], "farm"),
        "capacities": {"farm": 2},
        "occupying": [item("wi_far", "one", pool="farm", **began), item("wi_x", "moved", **began)],
    }
    queued = [
        item("wi_a", "two"),
        item("wi_b", "three"),
        item("wi_c", "four", run_on="local"),
        item("wi_d", "five"),
    ]
    assert verdicts(queued, **facts) == {
        "wi_a": Start(pool="farm"),
        "wi_b": Waits("pool farm at capacity 2/2"),
        "wi_c": Start(),
        "wi_d": Waits("host at capacity 2/2"),
    }
