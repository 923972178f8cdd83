"""`foundry stats` counts pieces of work by how they ended."""

from datetime import timedelta
from pathlib import Path

import pytest

from engine.control.activity.stats import Grouping, stats
from stores import events, times
from stores.events import Envelope, Filing
from stores.settings.registry import Project
from stores.work import items, runs
from stores.work.items import Kind, OperatorAction, State
from stores.work.runs import Run
from tests.foundry_tui.support_campaigns import ran
from tests.foundry_tui.support_ledger import work_item
from tests.homes.keeping import KEPT, restore
from tests.support.campaigns import costs
from tests.support.world import COMPLETE, DEFECT, QUESTION, WRITES_A_FILE

ENDINGS = ("landed_first_time", "landed_after_repair", "needed_owner")


def causes(found, key):
    return {each["cause"]: each["count"] for each in found[key]}


def test_real_work_is_counted_once_however_many_items_it_took(world, repo):
    paid = f"{WRITES_A_FILE}; {costs(0.5)}"
    world.agent(paid)
    regretted = world.task()
    world.foundry("queue", "revert", regretted["id"], "--reason", "Not wanted")
    world.quiet()
    world.agent(f'{paid}; touch broken; [ "$FOUNDRY_ATTEMPT" = 1 ] || rm broken')
    world.task("--repairs", "1")
    world.task(code=None)
    world.agent(paid, DEFECT)
    world.foundry("queue", "close", world.task(code=None)["id"], "--reason", "Never mind")
    world.agent(review=QUESTION)
    asked = world.task(code=None)
    world.agent(review=COMPLETE)
    world.foundry("queue", "decide", asked["id"], "--decision", "1")
    world.quiet()

    found = world.foundry("stats", "--json").json
    assert [found[key] for key in ENDINGS] == [1, 1, 3]
    assert [found[key] for key in ("pieces", "landed", "waiting", "reverted")] == [5, 3, 1, 1]
    # Seven runs said what they cost. The six reviews did not.
    assert (found["usd"], found["unmeasured_runs"]) == (3.5, 6)
    assert found["usd_per_landing"] == pytest.approx(3.5 / 3)
    assert causes(found, "repair_causes") == {"gates": 1}
    assert causes(found, "owner_causes") == {"gates": 1, "review": 1, "question": 1}
    shown = " ".join(world.foundry("stats", "--by", "provider").out.split())
    assert "Needed you 3 60% 1 landed, 1 waiting, 1 closed" in shown
    assert "scripted 5 1 (20%) 1 (20%) 3 (60%) 1 ≥$1.17" in shown
    assert "Not in the cost: 6 unmeasured runs." in shown


def test_a_refused_commit_is_one_cause_whoever_it_goes_to(world, repo):
    repo.hook("pre-commit", "exit 1")
    world.agent("echo $FOUNDRY_ATTEMPT > work.txt")
    world.task("--repairs", "1", code=None)
    found = world.foundry("stats", "--json").json
    assert causes(found, "repair_causes") == causes(found, "owner_causes") == {"hook": 1}


def test_a_home_that_the_release_wrote_is_counted(world):
    restore(KEPT[0], world)
    found = world.foundry("stats", "--since", "36500d", "--json").json
    assert [found[key] for key in ENDINGS] == [1, 0, 3]
    assert causes(found, "owner_causes") == {"review": 2, "question": 1}


def test_an_empty_home_says_so_and_still_has_its_counts(world):
    assert world.foundry("stats").out == "No work has ended in this time.\n"
    assert [world.foundry("stats", "--json").json[key] for key in ENDINGS] == [0, 0, 0]


def by_owner(command):
    was = {"previous_state": State.PRESERVED, "previous_reason": ""}
    return {"operator_action": OperatorAction(command=command, origin="test", **was)}


def item(state, disposition=None, **fields):
    return state, disposition or {}, fields


LANDS = {"landed_commit": "a" * 40}
SUPERSEDED = LANDS | {"superseded": True}
LANDED, PRESERVED = State.LANDED, State.PRESERVED
REVERTS = {"reverts": True, **by_owner("revert")}

# Each item follows the one before. Then: first time, after repair, needed the owner, reverted.
PIECES = {
    "taken up by Foundry once trunk was green": (
        [item(LANDED, SUPERSEDED | {"land_blocked": "trunk_red"}), item(LANDED, LANDS)],
        (1, 0, 0, 0),
    ),
    "resumed twice": (
        [
            item(LANDED, SUPERSEDED),
            item(LANDED, SUPERSEDED, **by_owner("resume")),
            item(LANDED, LANDS, **by_owner("resume")),
        ],
        (0, 0, 1, 0),
    ),
    "resumed and still running": (
        [item(PRESERVED), item(State.RUNNING, **by_owner("resume"))],
        (0, 0, 1, 0),
    ),
    "taken up by Foundry and still running": ([item(PRESERVED), item(State.RUNNING)], (0, 0, 0, 0)),
    "held and released before it ran": ([item(LANDED, LANDS, **by_owner("release"))], (1, 0, 0, 0)),
    "merged by hand": ([item(LANDED, SUPERSEDED)], (0, 0, 1, 0)),
    "a cycle that the next one finished": ([item(LANDED, SUPERSEDED, campaign="c")], (0, 0, 0, 0)),
    "cancelled": ([item(State.CANCELLED, **by_owner("cancel"))], (0, 0, 0, 0)),
    "changed nothing": ([item(LANDED)], (0, 0, 0, 0)),
    "a report that failed": ([item(State.FAILED, routine=True)], (0, 0, 0, 0)),
    "its revert waits": ([item(LANDED, LANDS), item(State.FAILED, **REVERTS)], (1, 0, 0, 0)),
    "its revert had to be resumed": (
        [
            item(LANDED, LANDS),
            item(LANDED, SUPERSEDED, **REVERTS),
            item(LANDED, LANDS, **by_owner("resume")),
        ],
        (1, 0, 0, 1),
    ),
}


async def file_piece(store, name, steps, minutes_ago=60):
    made = []
    for n, (state, disposition, fields) in enumerate(steps):
        link = "reverts" if fields.get("reverts") else "resumes"
        each = work_item(f"{name} {n}", state, minutes_ago=minutes_ago - n, **disposition)
        made.append(each.but(**fields | {link: made[-1].id if made else None}))
    await store.db.transaction(lambda tx: [items.save(tx, each) for each in made])
    return made


def of_the_week(store, by=Grouping.PROJECT):
    return stats(store, times.now() - timedelta(days=7), by)


@pytest.mark.parametrize("name", PIECES)
async def test_how_a_piece_is_counted(store, name):
    steps, expected = PIECES[name]
    await file_piece(store, name, steps)
    total = (await of_the_week(store)).total
    assert tuple(getattr(total, key) for key in (*ENDINGS, "reverted")) == expected


async def test_a_piece_is_dated_by_its_end_and_filed_under_its_beginning(store):
    [first] = await file_piece(
        store, "old", [item(LANDED, SUPERSEDED, kind=Kind.MAINTENANCE)], minutes_ago=10 * 1440
    )
    await store.db.transaction(lambda tx: ran(tx, first, "execution", 2, provider="codex"))
    assert (await of_the_week(store)).total.pieces == 0

    last = work_item("new", LANDED, **LANDS).but(resumes=first.id, **by_owner("resume"))
    await store.db.transaction(lambda tx: (items.save(tx, last), ran(tx, last, "execution", 1)))
    [by_kind] = (await of_the_week(store, Grouping.KIND)).groups
    [by_provider] = (await of_the_week(store, Grouping.PROVIDER)).groups
    assert (by_kind.key, by_provider.key, by_kind.usd_per_landing) == ("maintenance", "codex", 3)
    taken = (last.settled_at - first.started_at).total_seconds()
    assert by_kind.median_seconds_to_land == pytest.approx(taken, abs=0.1)


def run_of(each, **fields):
    project = Project(name="app", path="/app", branch="main")
    return Run(item_id=each.id, project=project, base="b", branch="b", worktree=Path(), **fields)


async def test_a_cycle_that_finishes_an_earlier_one_did_not_land_first_time(store):
    [cycle] = await file_piece(store, "cycle", [item(LANDED, LANDS, campaign="c")])
    await store.db.transaction(lambda tx: runs.save(tx, run_of(cycle, continues="earlier")))
    assert (await of_the_week(store)).total.landed_after_repair == 1


async def test_retries_that_the_release_did_not_list_are_repairs_for_a_red_gate(store):
    [landed] = await file_piece(store, "iteration", [item(LANDED, LANDS)])
    run = run_of(landed, retries=2)
    await store.db.transaction(lambda tx: (runs.save(tx, run), ran(tx, landed, "execution", None)))
    found = (await of_the_week(store)).to_output()
    assert (found["landed_after_repair"], causes(found, "repair_causes")) == (1, {"gates": 2})
    assert (found["unmeasured_runs"], found.get("usd_per_landing")) == (1, None)


async def test_flaky_gates_are_counted_for_each_project_within_the_period(store):
    def flake(tx):
        for project, gate in [("app", "lint"), ("web", "test"), ("web", "test"), ("app", "test")]:
            events.append(tx, "gate_flaked", {"gate": gate}, Envelope(project=project), Filing())

    await store.db.transaction(flake)
    assert [(it.project, it.gate, it.count) for it in (await of_the_week(store)).flaky_gates] == [
        ("web", "test", 2),
        ("app", "lint", 1),
        ("app", "test", 1),
    ]
    assert (await stats(store, times.now() + timedelta(seconds=1))).flaky_gates == ()
