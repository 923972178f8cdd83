"""One task for each verdict, and what the owner finds afterwards."""

import json
from pathlib import Path

from tests.support.world import COMPLETE, DEFECT, QUESTION

REMAINDER = {"verdict": "remainder", "gaps": ["Document the flag", "Cover Windows"]}


def test_a_complete_task_lands_as_one_commit_and_leaves_nothing_behind(world):
    repo = world.repository("my-tool")
    added = world.foundry("registry", "add", "--path", repo.path, "--agent", "scripted")
    assert "Nothing is pushed." in added.out
    before = repo.tip()
    world.agent("echo hello > greeting.txt; echo 'I added the greeting.'")

    shown = world.foundry("task", "my-tool", "Add a greeting").out

    [item] = world.foundry("queue", "--json").json["items"]
    assert (item["state"], item["verdict"]) == ("landed", "complete")
    assert f"landed on main as {repo.tip()[:12]}" in shown
    assert (item["landed_commit"], repo.tip("main^")) == (repo.tip(), before)
    assert (
        repo.git("log", "-1", "--format=%B") == f"Add a greeting\n\nFoundry-Work-Item: {item['id']}"
    )
    assert (repo.path / "greeting.txt").read_text() == "hello\n"
    assert (repo.status(), repo.branches(), repo.worktrees()) == ("", ["main"], [])
    assert repo.origin.tip() == before
    assert world.calls() == ["execution", "review"]
    review = world.prompt(item["id"], "review")
    for evidence in ("Add a greeting", "+hello", "check (required)", "I added the greeting."):
        assert evidence in review
    assert "+hello" in world.foundry("queue", "diff", item["id"][:8]).out
    assert "I added the greeting." in world.foundry("queue", "log", item["id"]).out
    assert world.completion(item["id"])["preservation_ref"] == repo.tip()


def test_a_task_leaves_a_trace_and_an_event_log(world, repo):
    item = world.task()
    world.quiet()

    [log] = world.home.events.glob("*.jsonl")
    logged = [json.loads(line) for line in log.read_text().splitlines()]
    assert [e["event_type"] for e in logged if not e["event_type"].startswith("block_")] == [
        *("execution_requested", "work_item_submitted", "work_item_started"),
        *("charter_check_completed", "gate_resolution_completed", "preflight_completed"),
        *("task_run_started", "plan_completed", "agent_session_started", "agent_session_ended"),
        *("execution_completed", "gate_verification_completed"),
        *("agent_session_started", "agent_session_ended", "task_reviewed"),
        *("task_run_completed", "work_item_settled"),
    ]
    assert {event["trace_id"] for event in logged} == {item["trace_id"]}
    [run] = world.foundry("history", "--project", "app", "--json").json
    assert (run["event_id"], run["status"]) == (logged[0]["id"], "ok")
    assert "→ Finalize Task: ok — landed on main" in world.foundry("trace", run["event_id"]).out
    assert world.foundry("status").out == "No active workflows.\n"


def test_a_remainder_with_green_gates_lands_and_keeps_its_gaps(world, repo):
    world.agent(review=REMAINDER)
    item = world.task()
    assert (item["state"], item["landed_commit"]) == ("landed", repo.tip())
    assert "Document the flag; Cover Windows" in item["reason"]
    done = world.completion(item["id"])
    assert (done["landed"], done["success"], done["gaps"]) == (True, False, REMAINDER["gaps"])


def test_a_remainder_with_a_red_gate_is_preserved(world, repo):
    world.agent("touch broken", REMAINDER)
    item = world.task(code=3)
    assert (item["state"], item["verdict"]) == ("preserved", "remainder")
    assert repo.subjects() == ["Start"]


def test_a_defect_is_preserved_on_a_branch(world, repo):
    world.agent("echo half > work.txt", DEFECT)
    item = world.task(code=3)
    assert (item["state"], item["reason"]) == ("preserved", DEFECT["diagnosis"])
    assert repo.show("work.txt", item["preservation_ref"]) == "half"
    assert (repo.subjects(), repo.worktrees(), item["worktree_removed"]) == (["Start"], [], True)
    assert repo.origin.branches() == ["main"]
    assert "landed_commit" not in item
    assert item["id"] in world.foundry("queue", "open").out


def test_a_question_waits_for_the_owner(world, repo):
    world.agent(review=QUESTION)
    shown = world.foundry("task", "app", "Read JSON", code=3).out
    [item] = world.foundry("queue", "open", "--json").json["items"]
    assert (item["state"], item["reason"]) == ("needs_decision", QUESTION["finding"])
    assert item["options"] == QUESTION["options"]
    assert "2. Drop it" in shown
    assert f"foundry queue decide {item['id'][:11]}" in shown
    assert item["preservation_ref"] in repo.branches()


def test_an_agent_that_crashes_fails_the_task_and_its_work_is_kept(world, repo):
    world.agent("echo half > work.txt; echo 'out of memory' >&2; exit 9")
    item = world.task(code=3)
    assert (item["state"], item["verdict"]) == ("failed", "runner_error")
    assert "out of memory" in item["reason"]
    assert repo.show("work.txt", item["preservation_ref"]) == "half"
    assert world.calls() == ["execution"]


def test_complete_cannot_override_a_red_required_gate(world, repo):
    world.agent("touch broken", COMPLETE)
    item = world.task(code=3)
    assert (item["state"], item["reason"]) == ("preserved", "required gate failed: check")
    assert "FAILED" in world.prompt(item["id"], "review")
    assert all(Path(log).exists() for log in item["gate_results"][0]["logs"])
    assert repo.subjects() == ["Start"]


def test_an_objective_that_is_already_met_lands_nothing(world, repo):
    world.agent("echo 'Already done.'")
    item = world.task()
    assert (item["state"], item["reason"]) == ("landed", "nothing to land")
    assert (repo.subjects(), repo.branches()) == (["Start"], ["main"])


def test_scratch_files_are_archived_and_never_land(world):
    repo = world.project("app", {".foundry/old.txt": "old", ".foundry/kept.txt": "kept"})
    world.agent(
        "echo real > real.txt; mkdir -p .foundry/logs; echo proof > .foundry/logs/run.log;"
        "echo edited > .foundry/kept.txt; rm .foundry/old.txt; git add -A;"
        "printf 'feat: add real\\n\\nBecause.\\n' > .foundry/commit-message"
    )
    item = world.task()
    assert repo.files() == {"README.md", ".hone-gates.json", "real.txt", ".foundry/kept.txt"}
    assert repo.show(".foundry/kept.txt") == "kept"
    assert repo.subjects()[0] == "feat: add real"
    archive = Path(world.completion(item["id"])["uncommitted_artifacts"])
    assert {str(p.relative_to(archive)) for p in archive.rglob("*") if p.is_file()} == {
        ".foundry/logs/run.log",
        ".foundry/kept.txt",
        ".foundry/commit-message",
    }


def test_a_dry_run_changes_nothing_and_pays_no_agent(world, repo):
    payload = json.dumps({"workflow": "prompt", "prompt": "Add a file"})
    world.foundry(
        *("emit", "execution_requested", "--project", "app", "--payload", payload),
        *("--throttle", "dry_run", "--wait"),
    )
    [item] = world.foundry("queue", "--json").json["items"]
    assert (item["state"], item["reason"]) == ("landed", "dry-run completed; mutations simulated")
    assert (world.calls(), repo.subjects(), repo.branches()) == ([], ["Start"], ["main"])
