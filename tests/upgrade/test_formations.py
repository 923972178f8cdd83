"""Campaigns, buckets and workflows that the release began."""

import json

import pytest

from tests.support.buckets import script_units, statuses, write_units
from tests.support.campaigns import DONE, advance, costs, definition, in_turn, proved, says
from tests.support.workflows import Tally, declare
from tests.support.world import DEFECT
from tests.upgrade.upgrading import APPROVES, MAKES_A_FILE

pytestmark = pytest.mark.upgrade


def pauses(upgrade, where):
    """Gives the script for a place: the barrier at `where`, and nothing elsewhere."""
    return lambda place: str(upgrade.barrier) if place == where else "true"


@pytest.mark.parametrize("where", ["formation", "execution", "review"])
def test_a_campaign_in_its_second_cycle(upgrade, world, repo, where):
    """The second cycle repairs the first one's rejected work, which it carries."""
    at, makes = pauses(upgrade, where), proved(MAKES_A_FILE)
    world.agent(
        formation=in_turn(advance("Begin"), f"{at('formation')}; {says(advance('Mend'))}", DONE),
        execution=in_turn(makes, f"{at('execution')}; {makes}"),
        review=in_turn(DEFECT, f"{at('review')}; {APPROVES}"),
    )
    (world.root / "adopt.json").write_text(json.dumps(definition()))
    upgrade.release("campaign", "add", "adopt.json")
    upgrade.release("campaign", "advance", "adopt")
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    campaign = world.foundry("campaign", "show", "adopt", "--json").json
    assert [campaign[key] for key in ("status", "cycles_completed", "cycles_landed")] == [
        "completed",
        2,
        1,
    ]
    assert (repo.subjects(), repo.show("made")) == (["Mend", "Start"], "once\nonce")
    assert repo.origin.tip() == repo.tip()
    [rejected] = set(repo.branches()) - {"main"}  # Trunk does not hold it as it was, so it stays.
    assert repo.show("made", rejected) == "once"
    upgrade.check(agents=["formation", "execution", "review"] * 2 + ["formation"], gate_runs=2)


@pytest.mark.parametrize("where", ["execution", "review", "merge"])
def test_a_bucket_in_its_second_unit(upgrade, world, repo, where):
    at, makes = pauses(upgrade, where), f'{costs(1)}; echo "$unit" >> made'
    script_units(
        world,
        executions={1: makes, 2: f"{at('execution')}; {makes}", 3: makes},
        reviews={2: f"{at('review')}; {APPROVES}"},
    )
    units = write_units(world.root / "units", 3)
    upgrade.release("bucket", "run", "app", "--units", units)
    if where == "merge":
        upgrade.release_dies_at("Finalize Task/commit: after #1")
        upgrade.release_dies_at("Finalize Task/land-0/git fetch: after #1")
    else:
        upgrade.release_stops_at_barrier()
    assert statuses(units)[::2] == ["merged", "open"]

    upgrade.finish()

    [branch] = set(repo.branches()) - {"main"}
    assert statuses(units) == ["merged"] * 3
    assert repo.show("made", branch).split() == ["UNIT-01", "UNIT-02", "UNIT-03"]
    assert len(repo.git("rev-list", "--first-parent", f"main..{branch}").split()) == 3
    assert (repo.subjects(), repo.origin.branches()) == (["Start"], ["main"])
    upgrade.check(agents=["execution", "review"] * 3, gate_runs=3)


def start_workflow(upgrade, tally, at, **last_nodes):
    upgrade.world.agent(f"{at('agent')}; {MAKES_A_FILE}", f"{at('review')}; {APPROVES}")
    upgrade.in_gate(at("gate"))
    nodes = {
        "first": tally.tool("first"),
        "make": {"type": "agent", "prompt": "Make it"},
        "test": tally.tool("test", at("tool")),
        **last_nodes,
    }
    declare(upgrade.world.home, nodes, worktree=True)
    return upgrade.release("workflow", "run", "flow", "--project", "app")["id"]


@pytest.mark.parametrize("where", ["agent", "tool", "gate", "review"])
def test_a_workflow(upgrade, world, where):
    tally = Tally(world)
    item = start_workflow(upgrade, tally, pauses(upgrade, where))
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    assert tally.ran == ["first", "test"]
    upgrade.check_landed(item)
    upgrade.check(agents=["execution", "review"], gate_runs=1)


def test_a_workflow_in_a_fan_out(upgrade, world):
    tally, at = Tally(world), pauses(upgrade, "branch")
    both = {"type": "fan_out", "branches": ["a", "b"], "max_parallel": 1}
    item = start_workflow(
        upgrade, tally, at, both=both, a=tally.tool("a"), b=tally.tool("b", at("branch"))
    )
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    assert tally.ran == ["first", "test", "a", "b"]
    upgrade.check_landed(item)


def test_a_workflow_at_a_question(upgrade, world):
    tally, ask = Tally(world), {"type": "human", "question": "Land it?", "choices": ["yes", "no"]}
    asked = start_workflow(upgrade, tally, pauses(upgrade, None), ask=ask, last=tally.tool("last"))
    upgrade.release_runs_until_idle()
    assert tally.ran == ["first", "test"]

    item = world.foundry("queue", "decide", asked, "--decision", "yes", "--json").json["id"]

    assert tally.ran == ["first", "test", "last"]
    upgrade.check_landed(item, follows=asked)
    upgrade.check(agents=["execution", "review"], gate_runs=1)
