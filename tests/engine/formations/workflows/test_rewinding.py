"""Going back to a node, in the same run or a new one, and the story that tells of it."""

import pytest

from engine.control.work import follow_ups, queue, rewinding, workflow_story
from engine.control.work.rewinding import GoingBack
from engine.control.work.workflows import Revision
from stores.errors import InvalidInput, Refused
from stores.work.items import State
from tests.support.campaigns import costs
from tests.support.engine import fresh
from tests.support.workflows import declare, edge, tool
from tests.support.world import COMPLETE, DEFECT


async def test_a_rewind_has_the_files_as_they_were_and_repeats_no_earlier_node(
    store, home, world, repo, run, resume, finish, tally
):
    def write(second):
        nodes = {"a": {"type": "agent", "prompt": "Go"}, "b": tally.tool("b", second)}
        nodes["c"] = {"type": "agent", "prompt": "More"}
        declare(home, nodes, worktree=True)

    write("touch wrong")
    world.agent(f"{costs(1)}; if test -e a; then echo c >> c; exit 1; fi; touch a", DEFECT)
    failed = await resume(await run())
    for node, said in [("d", "unknown node 'd'"), (None, "No node that the run reached has been")]:
        with pytest.raises(InvalidInput, match=said):
            await rewinding.rewind(store, failed.id, GoingBack(node))

    world.agent("echo c >> c")
    turned_down = await finish(await rewinding.rewind(store, failed.id, GoingBack("c")))
    assert repo.git("show", f"{turned_down.outcome.preservation_ref}:c") == "c"

    write("touch right")
    world.agent(review=COMPLETE)
    repo.commit({"other": "trunk moves on"})
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    with pytest.raises(Refused, match=r"has changed.*rewind \w+ --node b --force"):
        await rewinding.rewind(store, turned_down.id, GoingBack("b"))
    item = await finish(await rewinding.rewind(store, failed.id, GoingBack(None, note="Neatly")))

    assert (item.state, repo.files() - repo.files("main^")) == (State.LANDED, {"a", "right", "c"})
    assert ("Neatly" in world.prompt(item.id, "review"), tally.ran) == (True, ["b", "b"])
    assert "wrong" in repo.files((await fresh(store, turned_down)).outcome.preservation_ref)
    assert world.query("SELECT id FROM items WHERE section = 'open'") == []
    story = await workflow_story.story(store, failed.id)
    assert [
        (leg.began, [(it.node, it.ok, it.usd, it.undone) for it in leg.stops]) for leg in story.legs
    ] == [
        ("started", [("a", True, 1, False), ("b", True, 0, True), ("c", False, 1, True)]),
        ("resumed", [("c", False, 1, True)]),
        ("rewound", [("c", True, 0, True)]),
        ("rewound", [("b", True, 0, False), ("c", True, 0, False)]),
    ]
    assert (story.run.used.usd, story.lead.id) == (3, item.id)
    with pytest.raises(Refused, match="has landed"):
        await rewinding.rewind(store, item.id, GoingBack("b"))


async def test_a_fork_begins_inside_a_loop_and_leaves_the_other_run_as_it_is(
    store, home, repo, run, finish, outputs, tally
):
    lap = tally.tool("lap", 'echo "$WORD" >> laps; cat laps', env={"WORD": "{{ vars.word }}"})
    laps = [edge("lap", "lap", max=2), edge("lap", "done")]
    declare(home, {"lap": lap}, laps, name="inner", worktree=True, vars={"word": "in"})
    nodes = {
        "sub": {"type": "workflow", "workflow": "inner"},
        "sign": tool('echo "$GOAL" >> laps', env={"GOAL": "{{ vars.goal }}"}),
        "ask": {"type": "human", "question": "Well?"},
    }
    declare(home, nodes, worktree=True, vars={"goal": None}, budget={"max_steps": 6})
    asked = await run(goal="One")
    with pytest.raises(InvalidInput, match="reached 'sub/lap' 3 times"):
        await rewinding.fork(store, asked.id, GoingBack("sub/lap", 4))

    back = GoingBack("sub/lap", 2, Revision(vars={"goal": "Two"}))
    forked = await finish(await rewinding.fork(store, asked.id, back))

    assert (forked.objective, forked.reason, len(tally.ran)) == ("Two", "Well?", 5)
    assert await fresh(store, asked) == asked
    await finish(await follow_ups.decide(store, [forked.id], "Yes"))
    assert repo.show("laps").split() == ["in", "in", "in", "Two"]
    assert (await fresh(store, asked)).state is State.NEEDS_DECISION


async def test_a_new_goal_is_what_is_reviewed_and_committed(store, home, world, repo, run, finish):
    check = tool('test "$GOAL" = "Mend it"', env={"GOAL": "{{ vars.goal }}"})
    edges = [edge("write", "check"), edge("check", "done", when="outputs.check.ok")]
    nodes = {"write": tool("touch work"), "check": check}
    declare(home, nodes, edges, worktree=True, vars={"goal": None})
    failed = await run(goal="Drop it")

    back = GoingBack("check", revision=Revision(vars={"goal": "Mend it"}))
    item = await finish(await rewinding.rewind(store, failed.id, back))

    row = (await queue.detail(store, item.id)).row
    assert (row.objective, repo.subjects()[0]) == ("Mend it", "Mend it")
    assert "Drop it" not in world.prompt(item.id, "review")
