import pytest

from engine.control.activity import feed
from engine.control.activity.emit import emit
from engine.control.upkeep import improvement
from engine.control.work import diffs, follow_ups, item_controls
from stores.events import Throttle
from stores.work.items import Kind, State
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.iteration import (
    ADDS_A_LINE,
    FINDING,
    NOTHING_TO_CORRECT,
    REJECTED,
    script_iteration,
)
from tests.support.repo import GATE
from tests.support.waiting import eventually

PLANNING = ["assessment", "triage", "plan"]
FORMAT = {
    "name": "format",
    "command": "test -e tidy",
    "required": True,
    "fix_command": "touch tidy",
}
AREAS = {"areas": [{"area": "parsing", "severity": 8}, {"area": "errors", "severity": 6}]}


@pytest.fixture(autouse=True)
def scripted(world):
    script_iteration(world)


@pytest.fixture
def iterate(store, finish):
    async def run(**options):
        return await finish(await improvement.iterate(store, "app", **options))

    return run


def payloads(world, event_type):
    return [event["payload"] for event in world.events(event_type)]


def is_tidy(repo):
    return repo.branches() == ["main"] and repo.worktrees() == [] and repo.status() == ""


async def test_a_finding_is_planned_made_checked_landed_and_summarised(world, iterate):
    repo = world.project("app", push=True)
    item = await iterate()
    assert item.state is State.LANDED
    assert world.calls() == [*PLANNING, "execution", "summary"]
    assert repo.origin.show("notes.txt") == "better"
    assert repo.subjects()[0] == "Improve design: Don't repeat yourself"
    assert item.outcome.landed_commit == repo.tip()
    assert "1. Merge the parsers." in world.prompt(item.id)
    assert "Nobody reviews this change" in world.prompt(item.id)
    assert payloads(world, "summarize_completed")[0]["headline"] == "Merge the two parsers"
    assert payloads(world, "project_changes_pushed")[0]["commit"] == repo.tip()
    assert payloads(world, "project_iteration_completed")[0]["success"] is True
    assert is_tidy(repo)


@pytest.mark.parametrize(
    ("stages", "calls"),
    [
        ({"triage": REJECTED}, ["assessment", "triage"]),
        ({"assessment": FINDING | {"severity": 3}}, ["assessment"]),
    ],
)
async def test_a_rejected_finding_ends_it_cleanly(world, repo, iterate, stages, calls):
    world.agent(**stages)
    item = await iterate()
    assert (item.state, world.calls()) == (State.LANDED, calls)
    assert "rejected at triage" in item.reason
    assert repo.subjects() == ["Start"]
    assert is_tidy(repo)


async def test_a_broken_triage_accepts_and_a_broken_summary_costs_nothing(world, repo, iterate):
    world.agent(triage="exit 1", summary="exit 1")
    assert (await iterate()).state is State.LANDED
    assert payloads(world, "summarize_completed")[0]["headline"] == repo.subjects()[0]


@pytest.mark.parametrize(
    ("stages", "reason"),
    [
        ({"assessment": "exit 1"}, "the assessment agent failed"),
        ({"assessment": FINDING | {"severity": 11}}, "severity"),
        ({"plan": "true"}, "the plan agent gave no answer"),
    ],
)
async def test_no_usable_assessment_or_plan_fails_it(world, repo, iterate, stages, reason):
    world.agent(**stages)
    item = await iterate()
    assert item.state is State.FAILED
    assert reason in item.reason
    assert "execution" not in world.calls()
    assert is_tidy(repo)


@pytest.mark.parametrize(
    ("files", "reason"),
    [({"README.md": "Short."}, "no charter"), ({"broken": ""}, "trunk already fails")],
)
async def test_an_unfit_project_pays_no_agent(world, iterate, files, reason):
    repo = world.project("app", files)
    item = await iterate()
    assert (item.state, world.calls()) == (State.FAILED, [])
    assert reason in item.reason
    assert payloads(world, "project_iteration_completed")[0]["success"] is False
    assert is_tidy(repo)


@pytest.mark.parametrize(
    ("stages", "subject", "files"),
    [
        ({}, "Improve design: Don't repeat yourself", {"tidy", "notes.txt"}),
        ({"triage": REJECTED}, "Apply the fixes for format", {"tidy"}),
        ({"plan": NOTHING_TO_CORRECT, "execution": "true"}, "Apply the fixes for format", {"tidy"}),
    ],
)
async def test_what_the_preflight_heals_lands(world, iterate, stages, subject, files):
    repo = world.project("app", gates=[GATE, FORMAT])
    before = repo.files()
    world.agent(**stages)
    assert (await iterate()).state is State.LANDED
    assert (repo.subjects(), repo.files() - before) == ([subject, "Start"], files)
    assert payloads(world, "preflight_completed")[0]["results"][1]["fix_applied"] is True


async def test_what_an_assessor_or_a_gate_leaves_behind_does_not_land(world, iterate):
    repo = world.project("app", gates=[GATE | {"command": "touch cache"}])
    world.agent(plan="touch doodle; echo more >> README.md; echo 'Do it.'")
    await iterate()
    assert repo.git("show", "--name-only", "--format=").split() == ["notes.txt"]


async def test_a_red_gate_is_retried_with_its_output(world, store, iterate):
    gate = GATE | {"command": "! test -e broken || { echo the widget is bent; false; }"}
    repo = world.project("app", gates=[gate])
    world.agent(f"if [ -e broken ]; then rm broken; else touch broken; {ADDS_A_LINE}; fi")
    item = await iterate()
    assert item.state is State.LANDED
    assert "the widget is bent" in world.prompt(item.id)
    assert [it["retry_count"] for it in payloads(world, "gate_verification_completed")] == [0, 1]
    assert repo.git("show", "--name-only", "--format=").split() == ["notes.txt"]
    assert await feed.succeeded(store, item.root_event_id)


async def test_after_three_retries_it_is_preserved_and_a_task_can_finish_it(
    world, repo, store, iterate, finish
):
    world.agent(f"touch broken; {ADDS_A_LINE}")
    item = await iterate()
    assert (item.state, world.calls().count("execution")) == (State.PRESERVED, 4)
    assert "required gate failed: check, after 4 attempts" in item.reason
    assert repo.show("notes.txt", item.outcome.preservation_ref).split() == ["better"] * 4
    assert repo.subjects() == ["Start"]

    world.agent(triage=REJECTED)
    assert "Two parsers read the same file." in world.prompt((await iterate()).id, "assessment")

    world.agent("rm broken")
    resumed = await finish(await follow_ups.resume(store, [item.id]))
    assert (resumed.kind, resumed.state) == (Kind.TASK, State.LANDED)
    assert "1. Merge the parsers." in world.prompt(resumed.id, "review")
    assert (await fresh(store, item)).state is State.LANDED


@pytest.mark.parametrize(
    ("plan", "state", "executions"),
    [
        (NOTHING_TO_CORRECT, State.LANDED, 1),
        ({"correctionNeeded": True, "reason": "It is so."}, State.FAILED, 4),
        ({"correctionNeeded": "no"}, State.FAILED, 4),
        ("echo 'I would change nothing.'", State.FAILED, 4),
    ],
)
async def test_changing_nothing_is_fine_only_if_the_plan_said_so(
    world, repo, iterate, plan, state, executions
):
    world.agent("true", plan=plan)
    item = await iterate()
    assert (item.state, world.calls().count("execution")) == (state, executions)
    assert repo.subjects() == ["Start"]
    assert is_tidy(repo)


async def test_a_retry_that_undoes_everything_has_changed_nothing(world, repo, iterate):
    world.agent("[ -e ../tried ] && rm -f broken || touch broken ../tried")
    item = await iterate()
    assert (item.state, item.outcome.preservation_ref) == (State.FAILED, None)


async def test_stopping_a_retry_keeps_what_the_retry_has_done(world, repo, store):
    barrier = world.barrier()
    world.agent(f"if [ -e broken ]; then touch second; {barrier}; else touch broken; fi")
    async with engine_running(store):
        item = await improvement.iterate(store, "app")
        await eventually(barrier.is_reached, "the retry")
        await item_controls.stop(store, [item.id])
        item = await finished(store, item)
    assert item.state is State.CANCELLED
    assert {"broken", "second"} <= repo.files(item.outcome.preservation_ref)


async def test_a_suppression_is_retried_and_a_push_is_not(world, repo, iterate):
    suppress = "echo 'pip-audit --ignore-vuln CVE-2026-1' > audit.sh"
    world.agent(f"if [ -e audit.sh ]; then rm audit.sh; {ADDS_A_LINE}; else {suppress}; fi")
    item = await iterate()
    assert (item.state, "audit.sh" in repo.files()) == (State.LANDED, False)
    assert "suppresses CVE-2026-1 in audit.sh" in world.prompt(item.id)

    world.agent(
        f"{suppress}; git add .; git -c user.name=A -c user.email=a@example.com commit -m Mine;"
        f" env -u GIT_CONFIG_COUNT git push {repo.origin.path} HEAD:main"
    )
    item = await iterate()
    assert (item.state, world.calls(item.id).count("execution")) == (State.NEEDS_DECISION, 1)
    assert item.reason.startswith("needs review: agent pushed directly to origin/main")
    assert "CVE-2026-1" in item.reason


async def test_a_task_that_suppresses_an_advisory_stops_unreviewed(world, repo, task):
    world.agent("""echo '{"allowed": [{"cve": "CVE-2026-2"}]}' > .supply-chain-allow.json""")
    item = await task()
    assert (item.state, world.calls()) == (State.NEEDS_DECISION, ["execution"])
    assert item.reason.startswith("needs review: it suppresses CVE-2026-2")


async def test_under_landing_ask_both_changes_wait_for_the_owner(world, store, finish):
    repo = world.project("app", landing="ask", actions={"iterate": True, "maintain": True})
    item = await finish(await improvement.run_project(store, "app"))
    assert (item.state, item.outcome.land_blocked) == (State.PRESERVED, "awaiting_owner")
    assert len(repo.branches()) == 3
    assert (await finish(await follow_ups.land(store, [item.id]))).state is State.LANDED
    assert repo.subjects()[0] == "Improve design: Don't repeat yourself"


async def test_a_strategy_lands_each_round_and_is_reverted_whole(
    world, repo, store, iterate, finish, tmp_path
):
    world.agent(strategy=AREAS, **{"continue": {"continue": True}})
    item = await iterate(max_iterations=3, direction="Harden the importer")
    assert item.state is State.LANDED
    assert repo.show("notes.txt").split() == ["better"] * 3
    assert item.outcome.landings == tuple(repo.git("rev-list", "--reverse", "-3", "main").split())
    assert (world.calls().count("strategy"), world.calls().count("continue")) == (1, 2)
    assert "Harden the importer" in world.prompt(item.id, "continue")
    rounds = [it["loop_context"]["strategic"] for it in payloads(world, "inner_iteration_started")]
    assert [it.get("current_area", {}).get("area") for it in rounds] == ["parsing", "errors", None]
    assert payloads(world, "strategic_cycle_completed")[0]["iterations_completed"] == 3
    assert len(world.events("project_iteration_completed")) == 1
    assert is_tidy(repo)

    await diffs.write_diff(store, item.id, tmp_path / "diff")
    assert (tmp_path / "diff").read_text().count("+better") == 3
    await finish(await follow_ups.revert(store, [item.id], "Not better"))
    assert "notes.txt" not in repo.files()


@pytest.mark.parametrize(
    ("stages", "state", "rounds"),
    [
        ({"continue": {"continue": False, "reason": "It has levelled off."}}, State.LANDED, 1),
        ({"continue": "exit 1"}, State.LANDED, 1),
        ({"strategy": {"areas": []}}, State.LANDED, 0),
        ({"execution": f"[ -e notes.txt ] && touch broken; {ADDS_A_LINE}"}, State.PRESERVED, 2),
    ],
)
async def test_a_strategy_stops_early(world, repo, iterate, stages, state, rounds):
    world.agent(**{"strategy": AREAS, "continue": {"continue": True}} | stages)
    item = await iterate(strategic=True)
    assert (item.state, world.calls().count("assessment")) == (state, rounds)
    assert item.outcome.landed_commit == (repo.tip() if rounds else None)
    assert repo.worktrees() == []


async def test_maintenance_follows_a_strategy_once(world, repo, store):
    world.agent(strategy=AREAS, **{"continue": {"continue": True}})
    payload = {"strategic": True, "max_iterations": 2, "actions": {"maintain": True}}
    await emit(store, "iteration_requested", "app", payload)
    await run_until_idle(store)
    assert len(world.events("project_maintenance_completed")) == 1


async def test_a_dry_run_plans_and_changes_nothing(world, iterate):
    repo = world.project("app", gates=[GATE, FORMAT])
    item = await iterate(throttle=Throttle.DRY_RUN)
    assert (item.state, world.calls()) == (State.LANDED, PLANNING)
    assert repo.subjects() == ["Start"]
    assert is_tidy(repo)


def test_scout_ranks_what_it_finds_and_changes_nothing(world, repo):
    impact = {"actors_affected": ["users", "CI"], "severity": 7, "frequency": "often"}
    impact["risk_type"] = "data loss"
    found = [
        {"summary": "It has no rank"},
        {"rank": 2, "summary": "A flag is undocumented", "signals": None, "impact": impact},
        {"rank": 1, "summary": "Retries never stop \x1b[2J", "high_value": True},
    ]
    world.agent(scout={"candidates": found})
    lines = world.foundry("scout", "app").out.splitlines()
    assert lines[-6].startswith("1. *** Retries never stop")
    assert "\x1b" not in lines[-6]
    assert lines[-4:] == [
        "2. A flag is undocumented",
        "   Severity: 7 · Frequency: often · Risk: data loss · Affects: users, CI",
        "",
        "3. It has no rank",
    ]
    assert payloads(world, "drift_assessment_completed")[0]["high_value_count"] == 1
    world.agent(scout="touch doodle; exit 1")
    assert "the scout agent failed" in world.foundry("scout", "app", code=3).out
    world.agent(scout={"candidates": "none to speak of"})
    said = world.foundry("scout", "app", "--json", code=3).json
    assert (said["state"], said["candidates"]) == ("failed", [])
    assert "candidates" in said["parse_error"]
    assert ["parse_error" in it for it in payloads(world, "drift_assessment_completed")] == [
        False,
        True,
        True,
    ]
    assert is_tidy(repo)
