"""Whole nights and `foundry deps`, with a script that writes what npm would."""

import re
from datetime import timedelta

import pytest

from engine.control.upkeep import dependencies
from engine.control.work import item_controls
from stores import times
from stores.events import Throttle
from tests.support.dependencies import advisory, record_scan, run_night, section, writes
from tests.support.engine import run_until_idle
from tests.support.iteration import SUMMARY
from tests.support.manifests import holds_file, npm_project
from tests.support.package_registry import Reply
from tests.support.world import COMPLETE, DEFECT

LOCKED = {"small": ("^1.0.0", "1.0.0"), "held": ("^1.0.0", "1.0.0"), "big": ("^1.0.0", "1.0.0")}
HOLD = {"package": "held", "max": "1.0", "reason": "the plugin needs it"}
UPGRADE = "Upgrade big from 1.0.0 to 2.0.0 in app: adapt call sites, keep all gates green"


def moves(**changes):
    return writes(npm_project(**LOCKED | {"small": ("^1.0.0", "1.1.0")} | changes))


def script(world, maintenance=None, review=COMPLETE):
    prompt = '"$scripts/$FOUNDRY_WORK_ITEM.execution.prompt"'
    upgrade, maintenance = moves(big=("^2.0.0", "2.0.0")), maintenance or moves()
    execution = f"if grep -q '^Upgrade big' {prompt}; then\n{upgrade}\nelse\n{maintenance}\nfi"
    world.agent(execution, review, summary=SUMMARY)


def upgrades(world):
    items = map(world.item, world.query("SELECT id FROM items"))
    ours = (it for it in items if it["objective"] == UPGRADE)
    return sorted(ours, key=lambda it: it["submitted_at"])


@pytest.fixture
def repo(world, registry):
    registry.npm("small", "1.0.0", "1.1.0")
    registry.npm("held", "1.0.0", "1.1.0", "2.0.0")
    registry.npm("big", "1.0.0", "2.0.0")
    script(world)
    files = npm_project(**LOCKED) | holds_file(HOLD)
    return world.project("app", files, actions={"maintain": True}, update_policy="major")


async def test_the_summary_accounts_for_every_dependency(world, store, repo):
    lapsed = {"package": "small", "max": "1.0", "expires": "2020-01-01"}
    extras = {"Gemfile": "", "vendor/x/package.json": "{}"}
    repo.publish(holds_file(HOLD, lapsed) | extras)
    world.register("app", update_policy=None)
    script(world, moves(extra=("^1.0.0", "1.0.0")))
    summary = await run_night(store)
    assert section(summary, "Dependency drift").endswith(
        "| app | minor (not set) | 1 minor | 0 | 1 | 1 proposed | Gemfile, package.json |"
    )
    assert section(summary, "Applied beyond the brief") == "- app: extra was added (package.json)"
    assert "foundry registry edit app --update-policy" in section(summary, "No update policy set")
    assert section(summary, "Lapsed holds — re-decide").startswith("- app: small at 1.0: expired")
    assert re.sub(r"127\S+", "HOST", section(summary, "app")).splitlines() == [
        "- Applied: small 1.0.0 → 1.1.0, minor, lockfile only",
        "- Held: held 1.0.0 → 2.0.0, held at 1.0: the plugin needs it",
        "- Major: big 1.0.0 → 2.0.0, proposed: the policy is minor."
        f" `foundry task app '{UPGRADE}'`",
        "- Lapsed hold: small at 1.0, expired on 2020-01-01",
        "- Not classified: Gemfile, Foundry has no classifier for Ruby",
        "- Not classified: package.json (extra), HOST has no such package",
        "- Vendored: vendor/x/package.json, vendored, updated upstream",
    ]
    assert upgrades(world) == []


async def test_a_move_past_a_hold_is_sent_back(world, store, repo):
    script(world, f"{moves(held=('^1.0.0', '1.1.0'))}\ncp $scripts/second $scripts/execution")
    (world.scripts / "second").write_text(moves())
    world.register("app", update_policy="minor")
    summary = await run_night(store)
    [item] = world.query("SELECT id FROM items")
    assert "- held moved to 1.1.0, past its hold at 1.0 (package.json)" in world.prompt(item)
    assert "- small 1.0.0 → 1.1.0 in package.json (minor, lockfile only)" in world.prompt(item)
    assert '"node_modules/held": {"version": "1.0.0"}' in repo.show("package-lock.json")
    assert "1 project: 1 improved" in summary


async def test_an_agent_that_insists_lands_nothing_and_defers_the_majors(world, store, repo):
    script(world, f"{moves(held=('^1.0.0', '1.1.0'))}\nrm -f .dependency-holds.json")
    summary = await run_night(store)
    assert repo.subjects() == ["Start"]
    assert section(summary, "Applied beyond the brief").splitlines() == [
        "- app: .dependency-holds.json was edited; not on trunk",
        "- app: held moved to 1.1.0, past its hold at 1.0 (package.json); not on trunk",
    ]
    assert "| app | major | none | 0 | 1 | 1 deferred | none |" in summary
    [verdict] = world.events("maintenance_triage_digest_written")[-1]["payload"]["verdicts"]
    assert (verdict["class"], verdict["decision"]) == ("gate_infra_misconfig", "policy_call")
    assert upgrades(world) == []


async def test_a_preserved_major_is_taken_up_the_next_night(world, store, repo):
    script(world, review=DEFECT)
    assert "| 1 dispatched |" in await run_night(store)
    [first] = upgrades(world)
    assert (first["state"], first["kind"], first["lane"], first["origin"]) == (
        *("preserved", "major_upgrade", "maintenance", "nightly majors lane"),
    )
    script(world)
    assert f"dispatched: resumes {first['id']}" in await run_night(store)
    first, second = upgrades(world)
    assert (second["resumes"], "operator_action" in second) == (first["id"], False)
    assert DEFECT["diagnosis"] in world.prompt(second["id"])
    assert (first["state"], second["state"]) == ("landed", "landed")
    assert '"big": "^2.0.0"' in repo.show("package.json")


async def test_a_major_that_the_owner_closed_stays_closed(world, store, repo):
    script(world, review=DEFECT)
    await run_night(store)
    await item_controls.close(store, [upgrades(world)[0]["id"]], "Not this year")
    assert "| 1 deduped |" in await run_night(store)
    assert [it["state"] for it in upgrades(world)] == ["cancelled"]


async def test_a_dry_run_moves_and_queues_nothing(world, store, repo):
    summary = await run_night(store, Throttle.DRY_RUN)
    assert "| app | major | none | 0 | 1 | 1 would dispatch | none |" in summary
    assert "- To apply: small" in summary
    assert (world.calls(), upgrades(world), repo.subjects()) == ([], [], ["Start"])


async def test_what_the_agent_left_out_is_reported(world, store, repo, monkeypatch):
    monkeypatch.setenv("FOUNDRY_MAJOR_TASKS_PER_NIGHT", "lots")
    script(world, "true")
    summary = await run_night(store)
    assert "- Not applied: small 1.0.0 → 1.1.0" in summary
    assert "FOUNDRY_MAJOR_TASKS_PER_NIGHT must be a number" in summary
    assert upgrades(world) == []


@pytest.mark.parametrize(("days", "status"), [(7, "dispatch"), (9, "proposed")])
async def test_a_scan_counts_for_eight_days(world, store, repo, clock, days, status):
    world.register("app", update_policy="patch")
    await record_scan(store, "app", advisory("big", "1.0.0", "2.0.0"))
    clock.set((times.now() + timedelta(days=days)).isoformat())
    root = await dependencies.review(store, "app")
    await run_until_idle(store)
    assert [it.status for it in (await dependencies.reviewed(store, root.id)).upgrades] == [status]
    assert upgrades(world) == []


def test_the_command_reads_the_newest_trunk_and_changes_nothing(world, repo):
    newest = repo.colleague().publish({"theirs": ""})
    shown = world.foundry("deps", "app")
    assert "the checkout is behind origin/main" in shown.err
    assert f"app at {newest[:12]}: 3 of 3 outdated" in shown.out
    assert "big 1.0.0 → 2.0.0  would dispatch" in shown.out
    assert "up to date" not in shown.out

    preview = world.foundry("deps", "app", "--policy", "Patch", "--json").json
    assert list(preview) == ["classification", "brief", "majors"]
    assert preview["brief"]["policy"] == "patch"
    assert [(it["from"], it["to"], it["status"]) for it in preview["majors"]] == [
        ("1.0.0", "2.0.0", "proposed")
    ]
    assert (world.calls(), world.query("SELECT id FROM items")) == ([], [])
    assert repo.subjects() == ["Start"]
    assert "app" in world.foundry("deps", "ap", code=1).err


def test_the_command_says_up_to_date_only_of_what_it_classified(world, registry):
    registry.routes["/npm/a"] = Reply(status=403)
    repo = world.project("app", npm_project(a=("^1", "1.0.0")))
    out = world.foundry("deps", "app").out
    assert "answered 403" in out
    assert "up to date" not in out
    registry.npm("a", "1.0.0")
    assert "Everything classified is up to date." in world.foundry("deps", "app").out
    repo.path.rename(world.root / "moved")
    assert str(repo.path) in world.foundry("deps", "app", code=1).err
