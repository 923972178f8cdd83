"""A dry run of any formation leaves repositories, reports and watermarks as they were.

The cases come from the catalog, so a new formation is tried as soon as it is registered. If its
root needs a payload, or is only ever emitted by another, its case fails until it is listed below.
"""

import json
from pathlib import Path

import pytest

from engine.control.activity import emit
from engine.control.campaigns import definitions as campaign_definitions
from engine.formations.catalog import CHANGE_PIPELINE, FORMATIONS, is_routine, is_work_root
from engine.formations.issues.formation import ISSUES
from engine.formations.shipping.installs.formation import INSTALLS
from engine.formations.upkeep.change_summary.formation import CHANGE_SUMMARY
from engine.formations.upkeep.majors.formation import MAJORS
from engine.formations.upkeep.triage.formation import TRIAGE
from engine.formations.workflows.salvage import BRANCH_SALVAGE
from stores import times
from stores.events import Throttle
from tests.support.buckets import write_units
from tests.support.campaigns import advance, definition
from tests.support.engine import run_until_idle
from tests.support.github import WORKFLOW
from tests.support.iteration import script_iteration

ROOTS = {kind.EVENT for each in FORMATIONS for kind in (*each.span_openers, *each.work_roots)}
ADVISORY = {"cve": "CVE-1", "dirty": True}
PAYLOADS = {
    "execution_requested": {"prompt": "Add a file"},
    "landing_requested": {"objective": "Land it", "base_ref": "foundry-task/unlanded"},
    "revert_requested": {"objective": "Undo it", "commit": "main"},
    "campaign_advance_requested": {"campaign": "adopt"},
    "initiative_advance_requested": {"initiative": "delays"},
    "bucket_run_started": {
        "folder": "units",
        "glob": "UNIT-*.md",
        "branch": "foundry/app-20270105",
        "units": [{"id": "UNIT-01", "title": "Greet", "file": "units/UNIT-01.md"}],
    },
    "workflow_requested": {"workflow": "fix-until-green", "vars": {"goal": "Add a file"}},
    "vulnerability_detected": ADVISORY,
    "pull_request_review_requested": {"number": 1},
    "inquiry_made": {"question": "Why?", "provider": "scripted"},
    "auto_fix_requested": {"scan": {"project": "app"}},
}
EMITTED_BY = {
    "remediation_started": ("vulnerability_detected", ADVISORY),
    "maintenance_summary_requested": ("maintenance_cycle_started", {}),
    "strategic_cycle_started": ("project_iteration_requested", {"strategic": True}),
    "inner_iteration_started": ("project_iteration_requested", {"strategic": True}),
}
OF_ONE_PROJECT = ("dependency_review_requested", "bucket_run_started")
ONLY_ANNOUNCED = ("remediation_started",)
NEEDS_AN_ITEM = ("inquiry_made",)
FINDS_THE_RED_PIPELINE = "Check Pipeline"
TRIED_THROUGH_THE_REST = (
    CHANGE_PIPELINE,
    CHANGE_SUMMARY,
    TRIAGE,
    INSTALLS,
    MAJORS,
    ISSUES,
    BRANCH_SALVAGE,
)
BOOKKEEPING = (
    *("foundry.db*", "doorbell", "*.lock", "locks", "engine.json", "last-good", "events"),
    *("steps", "agent-sessions", "agent-cache", "evidence", "tool-logs", "copies", "redo"),
)
"""What a home keeps about any run. Whatever else it holds must not change."""

EVERY_ACTION = dict.fromkeys(("iterate", "maintain", "push", "audit", "release"), True)


@pytest.fixture(autouse=True)
async def temptations(world, repo, github, home, store, monkeypatch):
    """Something for each formation to fetch, fix, tidy away or report."""
    world.register("app", actions=EVERY_ACTION, install={"command": "touch ~/installed"})
    repo.git("switch", "-c", "foundry-task/unlanded")
    repo.commit({"unlanded.txt": "Preserved."})
    repo.git("switch", "main")
    repo.publish({"AGENTS.md": "To release, raise the version.", **WORKFLOW})
    repo.git("branch", "foundry-task/merged")
    repo.colleague().publish({"theirs.txt": "Not fetched yet."})
    github.workflow_run("main", "failure", log="It broke.")
    repo.write({"scratch.txt": "The owner's."})
    monkeypatch.chdir(Path.home())
    write_units(Path("units"), 1)
    urgent = {"id": "1", "type": "ci_pipeline_failure", "occurredAt": times.now().isoformat()}
    home.ops_intake.mkdir(parents=True)
    (home.ops_intake / "ci.jsonl").write_text(json.dumps(urgent))
    home.ops_watermark.write_text("2020-01-01T00:00:00Z\n")
    await campaign_definitions.add(store, campaign_definitions.definition_from(definition()))
    script_iteration(
        world,
        formation=advance("Add a file"),
        scout={"candidates": []},
        gates={"gates": [{"name": "check", "command": "true", "required": True}]},
        strategy={"areas": [{"area": "Parsing", "severity": 7, "category": "design"}]},
        **{"continue": {"continue": False, "reason": "Enough."}},
    )


def files_in(folder, except_for):
    kept = (it for it in folder.iterdir() if not any(map(it.match, except_for)))
    paths = (path for top in kept for path in (top, *top.rglob("*")) if path.is_file())
    return {str(path): path.read_bytes() for path in paths}


def everything(world, repo):
    return {
        "refs": repo.git("for-each-ref") + repo.git("symbolic-ref", "HEAD"),
        "origin's refs": repo.origin.git("for-each-ref"),
        "worktrees": repo.worktrees(),
        "index": repo.git("ls-files", "--stage"),
        "git config": repo.git("config", "--local", "--list"),
        "watermarks": world.query("SELECT name || value FROM marks WHERE name GLOB 'ops*'"),
        "reported": world.query("SELECT key FROM reported"),
        "campaigns": world.query("SELECT body FROM campaigns"),
        **files_in(repo.path, [".git"]),
        **files_in(world.home.root, BOOKKEEPING),
        **files_in(Path.home(), [world.home.root.name]),
    }


async def changed_by(world, repo, store, root, throttle):
    first, payload = EMITTED_BY.get(root, (root, PAYLOADS.get(root, {})))
    for_all = is_routine(first) or not (is_work_root(first) or first in OF_ONE_PROJECT)
    project = "system" if for_all else "app"
    await run_until_idle(store)  # The first engine on a home writes out the default settings.
    before = everything(world, repo)
    await emit.emit(store, first, project, payload, throttle)
    await run_until_idle(store)
    after = everything(world, repo)
    return {name for name in before | after if before.get(name) != after.get(name)}


@pytest.mark.parametrize("root", sorted(ROOTS))
async def test_it_runs_to_its_end_and_changes_nothing(world, repo, store, root):
    assert await changed_by(world, repo, store, root, Throttle.DRY_RUN) == set()

    [started, *_] = world.events(root)
    assert world.query("SELECT block FROM steps WHERE event_id = ?", started["id"]) or (
        root in (*ONLY_ANNOUNCED, *NEEDS_AN_ITEM)
    )
    faults = "SELECT block || ': ' || summary FROM steps WHERE state != 'ok' AND block != ?"
    assert world.query(faults, FINDS_THE_RED_PIPELINE) == []


async def test_the_same_night_for_real_is_seen_to_change_things(world, repo, home, store):
    changed = await changed_by(world, repo, store, "maintenance_cycle_started", Throttle.FULL)
    changed |= await changed_by(world, repo, store, "ops_digest_started", Throttle.FULL)

    assert {"refs", "origin's refs", "index", "watermarks", "reported"} <= changed
    triage = home.triage / f"{times.today()}.md"
    assert {str(path) for path in (repo.path / "notes.txt", triage, home.ops_watermark)} <= changed


def test_only_those_tried_through_the_rest_have_no_root():
    rootless = [each for each in FORMATIONS if not (each.span_openers or each.work_roots)]

    assert [it for it in rootless if it not in TRIED_THROUGH_THE_REST] == []
