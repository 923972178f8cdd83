"""A headless engine left alone overnight, on a clock that the test moves."""

import re

import pytest

from tests.support.iteration import ADDS_A_LINE, REJECTED, script_iteration
from tests.support.waiting import until

NIGHTLY = {"iterate": True, "push": True}
SUMMARY = """\
# Nightly run, 2027-03-02

5 projects: 2 improved, 1 rejected at triage, 1 preserved, 1 skipped.

## Needs you

- stubborn: iterate: required gate failed: check, after 4 attempts.\
 The work is on `foundry-task/nightly-run-ID`. See `foundry queue show wi_ID`.

## Projects

| Project | Result | Detail | Cost |
| --- | --- | --- | --- |
| dirty | improved | iterate: landed on main as ID and pushed | 5 unmeasured |
| improves | improved | iterate: landed on main as ID and pushed | $0.25 + 4 unmeasured |
| rejected | rejected at triage | iterate: rejected at triage: It is busy-work. | 2 unmeasured |
| skipped | skipped | being rewritten |  |
| stubborn | preserved | iterate: required gate failed: check, after 4 attempts | 7 unmeasured |

## What landed

- dirty `ID`: Merge the two parsers. They can no longer disagree.
- improves `ID`: Merge the two parsers. They can no longer disagree.
"""
UNSAVED = {"README.md": "Half a thought.", "scratch.txt": "Mine."}


@pytest.fixture
def repos(world, clock, monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")
    script_iteration(world)
    names = ("improves", "rejected", "stubborn", "dirty", "skipped")
    made = {name: world.project(name, actions=NIGHTLY) for name in names}
    world.register("skipped", skip="being rewritten")
    world.agent(project="rejected", triage=REJECTED)
    world.agent(f"touch broken; {ADDS_A_LINE}", project="stubborn")
    made["dirty"].write(UNSAVED)
    made["dirty"].git("add", "scratch.txt")
    return made


@pytest.mark.parametrize("killed", [False, True], ids=["undisturbed", "killed midway"])
def test_the_summary_says_exactly_what_happened(world, clock, repos, killed):
    midway = world.barrier()
    costs = """echo '{"cost_usd": 0.25}' > "$FOUNDRY_USAGE_FILE\""""
    world.agent(f"{midway}; {ADDS_A_LINE}; {costs}", project="improves")
    dirt = repos["dirty"].status()
    clock.set("2027-03-02T01:58:00-05:00")
    world.foundry("queue")
    engine = world.engine()
    until(lambda: world.query("SELECT name FROM logbooks"), "the timetable")
    clock.set("2027-03-02T02:00:00-05:00")
    midway.wait()
    if killed:
        engine.kill()
        engine.wait()
        clock.set("2027-03-02T02:20:00-05:00")
        world.engine()
    midway.open()
    [written] = until(lambda: world.events("maintenance_summary_written"), "the summary")

    text = (world.home.audits / "runs/2027-03-02/summary.md").read_text()
    assert re.sub(r"(?<![0-9a-z])[0-9a-f]{8,12}\b", "ID", text) == SUMMARY
    assert written["payload"]["markdown"] == text
    assert len(world.events("maintenance_cycle_started")) == 1
    assert world.calls().count("execution") == 1 + 4 + 1
    for name, repo in repos.items():
        assert len(repo.origin.subjects()) == (2 if name in ("improves", "dirty") else 1), name
        assert repo.worktrees() == []
    assert repos["dirty"].status() == dirt
    assert {name: (repos["dirty"].path / name).read_text() for name in UNSAVED} == UNSAVED
    [waiting] = world.foundry("queue", "open", "--json").json["items"]
    assert (waiting["project"], waiting["lane"]) == ("stubborn", "maintenance")
    assert waiting["source"] == {"kind": "sentinel", "ref": "nightly-maintenance"}
