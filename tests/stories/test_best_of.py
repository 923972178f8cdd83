"""Several agents try one task, and the best lands."""

import asyncio

import pytest

from engine.control import open_store
from engine.control.work import queue
from engine.control.work.tasks import NewTask, submit_task
from stores.errors import FoundryError
from stores.work.items import Section
from tests.support import examples
from tests.support.campaigns import says
from tests.support.engine import run_until_idle
from tests.support.kill_sweep import Sweep, TaskSweep
from tests.support.repairs import by_attempt
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.world import DEFECT

NOT_RED = GATE | {"command": "! grep -s red work"}
COSTS = """echo '{"cost_usd": 0.25}' > "$FOUNDRY_USAGE_FILE"; """


def rivals(world, **scripts):
    """Each is a provider that runs its own script to edit, and the world's for any other stage."""
    commands = {}
    for name, script in scripts.items():
        (world.scripts / f"by-{name}").write_text(script)
        commands[name] = {"command": ["env", f"BY={name}", "sh", str(world.scripts / "agent")]}
    world.providers(scripted={}, **commands)
    world.agent(f'{COSTS}. "$scripts/by-$BY"')
    return ",".join(scripts)


def candidates_of(world, task_id):
    where = "json_extract(body, '$.candidate_of') = ? ORDER BY json_extract(body, '$.candidate')"
    return world.query(f"SELECT id FROM items WHERE {where}", task_id)


def needs_you(world):
    return world.query("SELECT id FROM items WHERE section = 'open'")


def test_three_work_side_by_side_and_the_only_green_one_lands(world):
    repo = world.project("app", gates=[NOT_RED], parallel=3, push=True)
    world.home.pacing.write_text('{"max_running": 3}')
    met = world.root / "met"
    meets = f'echo >> {met}; until [ "$(wc -l < {met})" -ge 3 ]; do sleep 0.05; done; '
    names = rivals(
        world,
        a=f"{meets}echo red > work",
        b=f"{meets}echo green > work; echo I made it green.",
        c=f"{meets}echo half > work; exit 1",
    )

    task = world.task("--best-of", 3, "--agent", names)

    assert (repo.show("work"), task["landed_commit"]) == ("green", repo.origin.tip())
    first, second, third = task["candidates"]
    assert [it["chosen"] for it in (first, second, third)] == [False, True, False]
    assert second["reason"] == "chosen: it alone passed its gates"
    assert sorted(world.calls()) == ["execution"] * 3 + ["review"]
    assert "I made it green." in world.prompt(task["id"], "review")
    assert second["id"] not in repo.git("log", "-1", "main")
    assert (needs_you(world), world.query("SELECT id FROM items WHERE leads")) == ([], [task["id"]])
    assert repo.branches() == repo.origin.branches() == ["main"]
    assert "+red" in world.foundry("queue", "diff", first["id"]).out
    stats = world.foundry("stats", "--json").json
    assert (stats["pieces"], stats["landed_first_time"], stats["usd"]) == (1, 1, 0.75)


def test_the_pages_examples_take_turns_and_a_judge_chooses_blind(world):
    repo, (same, across) = world.project("app"), examples.commands("best-of.md")
    world.agent("echo same > work")

    shown = world.foundry(*same)

    assert "take turns, since parallel in app is 1" in shown.err
    assert "all that passed their gates made the same change" in shown.out
    assert "choose" not in world.calls()

    rivals(world, one="echo plain > more", two="echo better > more")
    world.agent(choose="[ $BY = two ] && " + says({"choice": 2, "reason": "It is better."}))
    across = [it.replace("claude", "one").replace("codex", "two") for it in across]

    task = world.foundry(*across, "--json").json

    assert [it["agent"] for it in task["candidates"]] == ["one", "two", "one"]
    assert (repo.show("more"), task["candidates"][1]["reason"]) == (
        "better",
        "chosen: It is better.",
    )
    assert task["candidates"][0]["reason"] == (
        "not chosen: it passed its gates, but candidate 2 was preferred"
    )
    asked = world.prompt(task["id"], "choose")
    assert ("+plain" in asked, "# Candidate 3" in asked, "two" in asked) == (True, False, False)


def test_with_no_judge_the_smallest_is_reviewed_and_the_owner_may_land_another(world):
    repo = world.project("app")
    names = rivals(world, a="seq 50 > work", b="echo short > work")
    world.agent(review=DEFECT, choose={"choice": 7})
    assert "best of 2" in world.foundry("task", "app", "Go", "--agent", names, code=1).err

    task = world.task("--best-of", 2, "--agent", names, code=3)

    first, second = task["candidates"]
    assert "smallest that passed, and the judge chose 7" in second["reason"]
    assert needs_you(world) == [task["id"]]
    world.foundry("queue", "land", first["id"])
    assert (repo.show("work").split()[-1], needs_you(world)) == ("50", [])


@pytest.mark.parametrize(
    ("script", "state", "reason"),
    [
        ("echo red > work", "preserved", "required gate"),
        ("exit 1", "failed", "no candidate finished"),
        ("true", "preserved", "drops the last record"),
    ],
)
async def test_when_all_fail_only_the_task_needs_its_owner(store, world, script, state, reason):
    world.project("app", gates=[NOT_RED])
    world.agent(script, DEFECT if script == "true" else None)

    queued = await submit_task(store, NewTask("app", "Add a file", best_of=2))
    await run_until_idle(store)

    task = world.item(queued.id)
    assert (task["state"], reason in task["reason"], needs_you(world)) == (
        state,
        True,
        [task["id"]],
    )


def test_one_cap_covers_them_all_and_stopping_the_task_stops_them(world):
    world.project("app")
    world.home.pacing.write_text('{"max_usd_per_item": 0.25}')
    world.agent(f"{COSTS}touch work")

    shown = world.foundry("task", "app", "Add a file", "--best-of", 3, "--json", code=3)

    task = shown.json["id"]
    assert "item spend cap reached: $0.25 of $0.25" in shown.err
    first, *_ = ids = candidates_of(world, task)
    assert "still under way" in world.foundry("queue", "land", first, code=1).err
    world.foundry("queue", "stop", task)
    until(lambda: all(world.item(it)["state"] == "cancelled" for it in [task, *ids]), "all to end")
    assert world.calls() == ["execution"]


def test_a_stopped_one_is_passed_over_and_the_reviewer_hears_of_the_winners_repair(world):
    gate = GATE | {"command": "! grep -s 'assert broken' test_a.py"}
    world.project("app", {"test_a.py": "def test_a():\n    assert fine\n"}, [gate], repairs=1)
    working = world.barrier()
    cheats = by_attempt("echo '    assert broken' >> test_a.py; touch work", "echo > test_a.py")
    task = world.submit(
        "--best-of", 2, "--agent", rivals(world, a=f"touch ok; {working}", b=cheats)
    )
    working.wait()
    stopped, repaired = candidates_of(world, task)

    world.foundry("queue", "stop", stopped)

    assert world.finished(task)["chosen"] == repaired
    assert "Checks that changed after they failed" in world.prompt(task, "review")
    assert "choose" not in world.calls()


def test_a_message_reaches_every_candidate_and_a_late_one_sends_the_winner_back(world):
    repo, working = world.project("app", gates=[NOT_RED]), world.barrier()
    names = rivals(world, a="echo green >> work", b=f"{working}; echo red > work")
    task = world.submit("--best-of", 2, "--agent", names, "--offline")
    world.foundry("queue", "tell", task, "Said early")
    working.wait()
    first, second = candidates_of(world, task)
    world.foundry("queue", "tell", task, "Said late")
    working.open()

    assert world.finished(task)["state"] == "landed"

    assert repo.show("work").split() == ["green", "green"]
    heard = [(it, "execution") for it in (first, second, task)] + [(task, "review")]
    counts = [
        [world.prompt(*it).count(f"Said {when}") for when in ("early", "late")] for it in heard
    ]
    assert counts == [[1, 0], [1, 1], [1, 1], [1, 1]]


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        ({"best_of": 9}, "8 at most"),
        ({"best_of": 2, "rivals": ("scripted", "scripted")}, "best of 3"),
        ({"judge": "scripted"}, "nothing to choose"),
        ({"best_of": 2, "rivals": ("nobody",)}, "nobody"),
        ({"best_of": 2, "judge": "nobody"}, "nobody"),
    ],
)
async def test_a_bad_request_is_refused_before_anything_is_queued(
    store, world, repo, asked, complaint
):
    with pytest.raises(FoundryError, match=complaint):
        await submit_task(store, NewTask("app", "Add a file", **asked))
    assert await queue.count(store, Section.QUEUED) == 0


class BestOfSweep(TaskSweep):
    def __init__(self, world):
        Sweep.__init__(self, world)
        self.repo = world.project("app")
        world.agent(choose={"choice": 2})

    def _submit(self):
        async def submit():
            async with open_store(self.world.home) as store:
                return await submit_task(store, NewTask("app", "Add a file", best_of=2))

        return asyncio.run(submit()).id

    def _check(self, item_id):
        world, repo = self.world, self.repo
        first, second = candidates_of(world, item_id)
        assert world.item(item_id)["landed_commit"] == repo.tip()
        assert repo.git("diff", "--name-only", "main^", "main") == f"{second}.txt"
        calls = [world.calls(it) for it in (first, second, item_id)]
        assert calls == [["execution"], ["execution"], ["choose", "review"]]
        assert len(world.events("candidate_chosen", item_id)) == 1
        assert repo.branches() == ["main"]


@pytest.mark.crashes
@pytest.mark.long
def test_a_kill_while_queueing_waiting_and_choosing_pays_for_nothing_twice(world):
    sweep = BestOfSweep(world)
    own = ("Direct Prompt", "Choose Candidate", "Take Up Work")
    points = [it for it in dict.fromkeys(sweep.named_points()) if it.startswith(own)]
    points = [it for it in points if "/git " not in it]
    for part in ("process: spawned", "candidate: chosen"):
        assert any(part in point for point in points)
    sweep.kill_at(points)
    assert sweep.kills == len(points)
