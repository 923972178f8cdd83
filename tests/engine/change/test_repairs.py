"""A fault that an agent could mend goes back to it, as often as the project allows."""

import pytest

from engine.control.activity import traces
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions
from engine.control.upkeep import improvement
from engine.control.work import follow_ups, queue
from tests.support.buckets import statuses, write_units
from tests.support.campaigns import DONE, advance, costs, definition, in_turn, proved, says
from tests.support.engine import run_until_idle
from tests.support.iteration import script_iteration
from tests.support.repairs import by_attempt, colleague_writes, on_review
from tests.support.repo import GATE, gates_file
from tests.support.secrets import GITHUB
from tests.support.workflows import declare, tool
from tests.support.world import COMPLETE, DEFECT, QUESTION

TESTS = GATE | {"command": "test ! -e broken || { echo 'FAILED test_total: 3 != 4'; exit 1; }"}
NO_TODO = "! grep -rn TODO *.txt || exit 1"
NEW_WORDS = "echo $FOUNDRY_ATTEMPT >> work.txt"
SHARED = {"shared.txt": "start\n"}


@pytest.fixture
def repo(world):
    return world.project("app", SHARED, [TESTS], repairs=2)


@pytest.fixture
def causes(store):
    async def of(item):
        attempts = (await queue.detail(store, item.id)).to_output()["attempts"]
        assert [it["number"] for it in attempts] == list(range(1, len(attempts) + 1))
        return [it["cause"] for it in attempts]

    return of


async def test_a_red_gate_is_repaired_before_any_review(world, store, repo, task, causes):
    world.agent(by_attempt("touch work.txt broken", "rm broken"))
    item = await task()
    assert (item.state, await causes(item)) == ("landed", ["first", "gates"])
    assert world.calls() == ["execution", "execution", "review"]
    assert "FAILED test_total: 3 != 4" in world.prompt(item.id)
    assert "Add a file" in world.prompt(item.id)
    assert (repo.subjects(), "work.txt" in repo.files()) == (["Add a file", "Start"], True)
    assert [it.status for it in await traces.history(store, None, None)] == ["ok"]
    said = [it.step.summary for it in (await traces.trace(store, item.id)).blocks]
    assert "repair 1 of 2: required gate failed: check" in said


async def test_the_reviewer_can_tell_which_attempt_each_account_is_of(world, repo, task):
    world.agent(by_attempt("touch work.txt broken; echo All green.", "rm broken; echo Mended."))
    item = await task()
    told = world.prompt(item.id, "review")
    assert "After attempt 1:\nAll green.\n\nAfter attempt 2:\nMended." in told


async def test_an_agent_that_left_conflict_markers_is_told_where(world, repo, task):
    conflicting = f"echo mine > shared.txt; {colleague_writes(repo, 'shared.txt', 'theirs')}"
    world.agent(by_attempt(conflicting, "mv shared.txt moved.txt", "echo both > moved.txt"))
    item = await task()
    assert item.state == "landed"
    assert "Your last attempt was turned down: conflict markers remain in moved.txt" in (
        world.prompt(item.id)
    )


async def test_a_refused_commit_is_repaired(world, repo, task, causes):
    repo.hook("pre-commit", NO_TODO)
    world.agent(by_attempt("echo TODO > work.txt", "echo done > work.txt"))
    item = await task()
    assert (item.state, await causes(item)) == ("landed", ["first", "hook"])
    assert "work.txt:1:TODO" in world.prompt(item.id)
    assert world.calls() == ["execution", "execution", "review"]


async def test_a_new_message_alone_can_satisfy_a_hook(world, repo, task):
    repo.hook("commit-msg", 'grep -q "^feat: " "$1" || { echo "Use a type"; exit 1; }')
    reword = "mkdir -p .foundry; echo 'feat: add it' > .foundry/commit-message"
    world.agent(by_attempt("touch work.txt", reword))
    assert (await task()).state == "landed"
    assert repo.subjects() == ["feat: add it", "Start"]


async def test_a_defect_is_repaired_and_the_next_reviewer_is_told_of_it(world, repo, task, causes):
    world.agent(NEW_WORDS, on_review(DEFECT, COMPLETE))
    item = await task()
    assert (item.state, await causes(item)) == ("landed", ["first", "review"])
    assert DEFECT["diagnosis"] in world.prompt(item.id)
    review = world.prompt(item.id, "review")
    assert DEFECT["diagnosis"] in review
    assert "+1\n+2" in review  # The whole change, and not only the repair.


async def test_a_conflict_is_resolved_from_its_markers_and_reviewed_again(
    world, repo, task, causes
):
    seen, arrival = world.root / "seen", colleague_writes(repo, "shared.txt", "theirs")
    resolve = f"cp shared.txt {seen}; echo both > shared.txt"
    world.agent(by_attempt(f"echo mine > shared.txt; touch work.txt; {arrival}", resolve))
    item = await task()
    assert (item.state, await causes(item)) == ("landed", ["first", "conflict"])
    lines = [line[:7] for line in seen.read_text().splitlines()]
    assert lines == ["<<<<<<<", "theirs", "=======", "mine", ">>>>>>>"]
    assert "- shared.txt" in world.prompt(item.id)
    assert f"- {repo.tip('main^')[:12]} Arrival (changed a conflicted file)" in world.prompt(
        item.id
    )
    assert world.calls() == ["execution", "review"] * 2
    assert (repo.subjects(), repo.show("shared.txt")) == (
        ["Add a file", "Arrival", "Start"],
        "both",
    )
    assert "work.txt" in repo.files()


async def test_keeping_its_own_side_of_a_conflict_is_no_repeat(world, repo, task):
    mine, arrival = "echo mine > shared.txt", colleague_writes(repo, "shared.txt", "theirs")
    world.agent(by_attempt(f"{mine}; {arrival}", mine))
    assert (await task()).state == "landed"


async def test_a_file_that_trunk_deleted_has_no_markers_and_may_be_kept(world, repo, task):
    arrival = colleague_writes(repo, "shared.txt", None)
    world.agent(by_attempt(f"echo mine > shared.txt; {arrival}", "true"))
    item = await task()
    assert (item.state, repo.show("shared.txt")) == ("landed", "mine")
    assert "modify/delete" in world.prompt(item.id)


async def test_what_is_red_only_on_the_newer_trunk_is_repaired_there(world, task, causes):
    apart = GATE | {"command": "test ! -e mine.txt -o ! -e theirs.txt"}
    repo = world.project("app", gates=[apart], repairs=2)
    arrival = colleague_writes(repo, "theirs.txt", "")
    world.agent(by_attempt(f"touch mine.txt; {arrival}", "ls theirs.txt && mv mine.txt ours.txt"))
    item = await task()
    assert (item.state, await causes(item)) == ("landed", ["first", "gates"])
    assert repo.git("diff", "--name-only", "main^", "main") == "ours.txt"


@pytest.mark.parametrize(
    ("cause", "script", "reviews", "reason"),
    [
        ("gates", f"touch broken; {NEW_WORDS}", 1, "required gate failed: check"),
        ("hook", "echo TODO >> work.txt", 1, "git_failed: the commit was refused"),
        ("review", NEW_WORDS, 3, DEFECT["diagnosis"]),
    ],
)
async def test_when_repairs_run_out_the_last_attempt_is_preserved(
    world, repo, task, causes, cause, script, reviews, reason
):
    repo.hook("pre-commit", NO_TODO)
    world.agent(script, DEFECT if cause == "review" else COMPLETE)
    item = await task()
    assert (item.state, await causes(item)) == ("preserved", ["first", cause, cause])
    assert item.reason.startswith(reason)
    assert (world.calls().count("execution"), world.calls().count("review")) == (3, reviews)
    kept = [f"refs/foundry/attempts/{item.id}/{n}" for n in (1, 2, 3)]
    lengths = [len(repo.show("work.txt", ref).split()) for ref in kept]
    assert lengths == [1, 2, 3]
    assert len(repo.show("work.txt", item.outcome.preservation_ref).split()) == 3


@pytest.mark.parametrize(
    ("repair", "executions", "state"),
    [
        (NEW_WORDS, 3, "preserved"),
        ("true", 2, "preserved"),
        ("mv shared.txt moved$FOUNDRY_ATTEMPT.txt; true", 3, "preserved"),
        ("exit 1", 2, "failed"),
    ],
    ids=["runs out", "changes nothing", "moves the markers", "breaks down"],
)
async def test_an_unresolved_conflict_preserves_the_work_without_markers(
    world, repo, task, repair, executions, state
):
    arrival = colleague_writes(repo, "shared.txt", "theirs")
    world.agent(by_attempt(f"echo mine > shared.txt; {arrival}", repair))
    item = await task()
    assert (item.state, world.calls().count("execution")) == (state, executions)
    assert world.calls().count("review") == 1
    assert repo.show("shared.txt", item.outcome.preservation_ref) == "mine"
    if state == "preserved":
        assert (item.outcome.land_blocked, item.outcome.verdict) == (
            "trunk_moved_conflict",
            "complete",
        )


@pytest.mark.parametrize(
    ("scripts", "ending"),
    [
        (["echo 'It is right.'"], "attempt 2 changed nothing, and its agent said: It is right."),
        (["rm broken work.txt"], "attempt 2 undid the change"),
        (["touch other", "rm other"], "attempt 3 went back to attempt 1"),
    ],
)
async def test_it_stops_early_at_a_tree_that_was_already_turned_down(
    world, repo, task, scripts, ending
):
    world.agent(by_attempt("touch broken work.txt", *scripts))
    item = await task(repairs=5)
    assert (item.state, item.reason) == ("preserved", f"required gate failed: check; {ending}")
    assert world.calls() == ["execution"] * (1 + len(scripts))
    assert repo.git("diff", "--name-only", "main", item.outcome.preservation_ref).split() == [
        "broken",
        "work.txt",
    ]


@pytest.mark.parametrize(
    ("script", "review", "state"),
    [
        (NEW_WORDS, QUESTION, "needs_decision"),
        (NEW_WORDS, "echo 'Looks fine'", "preserved"),
        (NEW_WORDS, "exit 1", "failed"),
        ("true", DEFECT, "preserved"),
        (f"{NEW_WORDS}; exit 1", COMPLETE, "failed"),
        (f"echo token={GITHUB} > work.txt", COMPLETE, "preserved"),
        ("touch broken; git config user.email a@example.com", COMPLETE, "needs_decision"),
    ],
    ids=["question", "no verdict", "reviewer", "no work", "agent", "secret", "altered"],
)
async def test_what_is_never_repaired(world, repo, task, script, review, state):
    world.agent(script, review)
    assert ((await task()).state, world.calls().count("execution")) == (state, 1)


async def test_a_signing_program_that_fails_is_not_the_agents_to_mend(world, repo, task):
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "gpg.program", "false")
    item = await task()
    assert (item.outcome.land_blocked, world.calls().count("execution")) == ("git_failed", 1)


async def test_a_cap_holds_a_repair(world, repo, task):
    world.home.pacing.write_text('{"max_usd_per_item": 1}')
    world.agent(f"{costs(2)}; touch broken")
    item = await task()
    assert (item.parked, world.calls()) == (True, ["execution"])


@pytest.mark.parametrize(("entry", "flag"), [({}, None), ({"repairs": 2}, 0)])
async def test_without_repairs_a_red_gate_is_reviewed_and_preserved(
    world, task, causes, entry, flag
):
    repo = world.project("app", **entry)
    world.agent("touch broken")
    item = await task(repairs=flag)
    assert (item.state, item.reason) == ("preserved", "required gate failed: check")
    assert (world.calls(), await causes(item)) == (["execution", "review"], ["first"])
    assert repo.git("for-each-ref", "refs/foundry/attempts") == ""


class TestTheOwnersFollowUps:
    @pytest.fixture
    def repo(self, world):
        return world.project("app", SHARED, [TESTS])

    @pytest.fixture
    async def conflicting(self, world, repo, task):
        world.agent("echo mine > shared.txt")
        kept = await task(no_land=True)
        repo.commit({"shared.txt": "theirs\n"}, "Meanwhile")
        world.agent("grep -q '^<<<<<<< ' shared.txt && echo both > shared.txt")
        return kept

    async def test_resume_is_given_the_output_and_the_findings(
        self, world, store, repo, task, finish
    ):
        world.agent("touch broken", DEFECT)
        first = await task()
        world.agent("mv broken mended", COMPLETE)
        second = await finish(await follow_ups.resume(store, [first.id]))
        assert second.state == "landed"
        assert "FAILED test_total: 3 != 4" in world.prompt(second.id)
        assert DEFECT["diagnosis"] in world.prompt(second.id)

    async def test_resume_resolves_a_conflict_with_no_repairs(
        self, world, store, repo, conflicting, finish
    ):
        world.register("app", setup_command="! grep '<<<' shared.txt")
        resumed = await finish(await follow_ups.resume(store, [conflicting.id]))
        landed = await finish(await follow_ups.land(store, [resumed.id]))
        assert (landed.state, repo.show("shared.txt")) == ("landed", "both")
        assert "Meanwhile" in world.prompt(resumed.id)

    async def test_a_landing_that_conflicts_can_be_resumed(
        self, world, store, repo, conflicting, finish
    ):
        refused = await finish(await follow_ups.land(store, [conflicting.id]))
        assert (refused.outcome.land_blocked, world.calls(refused.id)) == (
            "continuation_conflict",
            [],
        )
        resumed = await finish(await follow_ups.resume(store, [refused.id]))
        assert repo.show("shared.txt", resumed.outcome.preservation_ref) == "both"

    async def test_markers_that_a_resumed_agent_leaves_are_not_kept(
        self, world, store, repo, conflicting, finish
    ):
        world.agent("touch other")
        resumed = await finish(await follow_ups.resume(store, [conflicting.id]))
        assert (resumed.state, resumed.outcome.land_blocked) == (
            "preserved",
            "continuation_conflict",
        )
        assert repo.show("shared.txt", resumed.outcome.preservation_ref) == "mine"

    async def test_land_has_a_conflict_resolved_and_reviewed_where_there_are_repairs(
        self, world, store, repo, conflicting, finish, causes
    ):
        world.register("app", repairs=1)
        landed = await finish(await follow_ups.land(store, [conflicting.id]))
        assert (landed.state, await causes(landed)) == ("landed", ["first", "conflict"])
        assert world.calls(landed.id) == ["execution", "review"]
        assert (repo.show("shared.txt"), repo.subjects()[0]) == ("both", "Add a file")

    @pytest.mark.parametrize(
        ("extra", "blocked"),
        [
            (f"echo token={GITHUB} > key.txt", "secret_found"),
            (f"echo '{gates_file(GATE)['.hone-gates.json']}' > .hone-gates.json", "gates_weakened"),
        ],
    )
    async def test_the_owners_word_does_not_cover_what_a_repair_adds(
        self, world, store, conflicting, finish, extra, blocked
    ):
        world.register("app", repairs=1)
        world.agent(f"echo both > shared.txt; {extra}", says(COMPLETE))
        held = await finish(await follow_ups.land(store, [conflicting.id]))
        assert held.outcome.land_blocked == blocked

    async def test_land_pays_for_nothing_when_nothing_is_wrong(
        self, world, store, repo, task, finish
    ):
        world.register("app", repairs=2)
        landed = await finish(await follow_ups.land(store, [(await task(no_land=True)).id]))
        assert (landed.state, world.calls(landed.id)) == ("landed", [])


class TestEveryKindOfWork:
    RED_AT_FIRST = by_attempt("touch work.txt broken", "rm broken")

    async def test_a_campaigns_cycle_follows_the_project(self, world, store, repo):
        world.agent(proved(self.RED_AT_FIRST), formation=in_turn(advance("First"), DONE))
        await definitions.add(store, definitions.definition_from(definition()))
        await campaigns.advance(store, "adopt")
        await run_until_idle(store)
        assert world.calls() == ["formation", "execution", "execution", "review", "formation"]
        assert "work.txt" in repo.files()

    @pytest.mark.parametrize(("flag", "status"), [((), "failed"), (("--repairs=1",), "merged")])
    def test_a_bucket_repairs_only_when_asked(self, world, repo, flag, status):
        world.agent(self.RED_AT_FIRST)
        units = write_units(world.root / "units", 1)
        world.foundry("bucket", "run", "app", "--units", units, *flag, code=None)
        assert statuses(units) == [status]

    def test_a_workflows_result_is_repaired_against_what_it_was_for(self, world, repo):
        declare(world.home, {"make": tool("touch work.txt broken")}, worktree=True)
        world.agent("rm broken")
        item = world.foundry("workflow", "run", "flow", "--project=app", "--json").json
        assert (item["state"], world.calls()) == ("landed", ["execution", "review"])

    async def test_an_iteration_has_its_conflict_resolved(self, world, store, repo, finish):
        arrival = colleague_writes(repo, "shared.txt", "theirs")
        script = by_attempt(f"echo mine > shared.txt; {arrival}", "echo both > shared.txt")
        script_iteration(world, execution=script)
        item = await finish(await improvement.iterate(store, "app"))
        assert (item.state, repo.show("shared.txt")) == ("landed", "both")


def test_a_stop_in_the_middle_of_a_conflict_keeps_the_work_without_markers(world, repo):
    barrier, arrival = world.barrier(), colleague_writes(repo, "shared.txt", "theirs")
    world.agent(by_attempt(f"echo mine > shared.txt; {arrival}", f"touch other; {barrier}"))
    item_id = world.submit()
    barrier.wait()
    world.foundry("queue", "stop", item_id)
    assert repo.show("shared.txt", world.finished(item_id)["preservation_ref"]) == "mine"
