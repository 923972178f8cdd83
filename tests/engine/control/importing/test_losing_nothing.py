"""Every record of a Rust Foundry home comes in, or is named."""

import hashlib
import json
import plistlib
import shutil
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest

from engine.control.activity import consequences, traces
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import missions
from engine.control.importing import OldHome
from engine.control.initiatives import controls as initiative_controls
from engine.control.initiatives import definitions
from engine.control.upkeep import reports
from engine.control.work import follow_ups, item_controls, queue
from engine.formations.missions.initiative_state import ledger, snapshots
from engine.formations.reports.ops_digest.unreported import pin_horizon, read_horizon
from stores import times
from stores.errors import InvalidInput
from stores.missions import initiatives
from stores.work.items import State
from tests.support.engine import run_until_idle
from tests.support.rust_home import (
    AT,
    campaign,
    event,
    execution,
    initiative,
    item,
    item_id,
    proposed_as_done,
    recovery,
    request,
    write_home,
    write_trace,
)

DAY = datetime.fromisoformat(event(1, "any")["occurred_at"]).astimezone().date()


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def an_iteration(**envelope):
    """Its gates were red once, and it succeeded all the same."""
    asked = event(1, "iteration_requested", **envelope)
    red = event(2, "gate_verification_completed", {"required_passed": False}, **envelope)
    done = event(3, "project_iteration_completed", {"success": True}, **envelope)
    failed = {"success": False, "raw_output": "E  assert 1 == 2\n", "exit_code": 1}
    ran = [execution("Run Verify Gates", asked, red, **failed), execution("Route", red, done)]
    return [asked, red, done], ran


async def test_a_whole_home_with_moved_files_is_accounted_for(world, repo, store, old, finish):
    elsewhere = old.with_name("on another disk")
    repo.git("switch", "--create", "foundry-task/old")
    repo.commit({"old.txt": "From before\n"})
    (elsewhere / "preserved/app").mkdir(parents=True)
    bundle = elsewhere / "preserved/app/old.bundle"
    repo.git("bundle", "create", str(bundle), "HEAD", "foundry-task/old")
    repo.git("switch", "main")
    repo.git("branch", "-D", "foundry-task/old")
    kept = {"preservation_ref": "bundle:/Users/ada/.foundry/preserved/app/old.bundle"}
    gone = {"preservation_ref": "bundle:/Users/ada/.foundry/preserved/app/gone.bundle"}
    brief = write(old / "initiatives/ship/BRIEF.md", "Ship in grams.")
    recorded = {"path": "/Users/ada/.foundry/initiatives/ship/BRIEF.md"}
    recorded["hash"] = hashlib.sha256(brief.read_bytes()).hexdigest()
    finding = {"id": "fnd_1", "initiative": "ship", "from": {"kind": "owner", "id": "Ada"}}
    happened, ran = an_iteration()
    lease = {"id": "evt_2_steer", "fingerprint": "ab"}
    write_home(
        old,
        [
            item(1, "preserved", disposition=kept),
            item(2, "preserved", disposition=gone),
            item(3, "landed", ci={"state": "green"}),
        ],
        [*happened[:2], event(9, "pacing_paused", project="system", throttle="audit_only")],
        campaigns=[campaign("adopt", "paused", recovery=None)],
        initiatives=[initiative("ship", brief=recorded, steering=lease)],
        findings=[finding | {"kind": "owner_note", "text": "Grams", "recorded_at": AT}],
    )
    for name in ("work-items.json", "campaigns.json"):
        shutil.move(old / name, elsewhere / name)
    write_trace(elsewhere / "traces", happened, ran)
    write(elsewhere / "traces/2026-03-05/evt_cut.json", '{"events": [')
    write(old / "digests/2026-03-04.md", "# Commit Digest")
    write(old / "ops-digest.watermark", "2026-03-04T05:06:07-05:00")
    write(old / "agent-sessions/one.jsonl", "{}")
    moves = {"WORK_ITEMS_PATH": "work-items.json", "CAMPAIGNS_PATH": "campaigns.json"}
    moves |= {"TRACES_DIR": "traces", "PRESERVED_DIR": "preserved"}
    lines = [f'FOUNDRY_{variable}="{elsewhere / name}"' for variable, name in moves.items()]
    service = write(world.root / "foundryd.env", "\n".join(["# The daemon's", *lines]))

    said = world.foundry("import", old, "--env-file", service, "--json").json

    counted = {part: it for part, it in said.items() if isinstance(it, dict) and "added" in it}
    assert {part: tuple(it.values()) for part, it in counted.items()} == {
        "settings": (0, 0, 0),
        "work_items": (3, 0, 0),
        "campaigns": (1, 0, 0),
        "initiatives": (1, 0, 0),
        "findings": (1, 0, 0),
        "events": (4, 0, 0),
        "traces": (1, 0, 1),
        "files": (4, 0, 0),
    }
    assert ["evt_cut.json" in fault for fault in said["faults"]] == [True]
    assert said["not_kept"] == {"work_items.ci": 1, "initiatives.steering": 1}
    assert said["left_in_place"] == [str(old / "agent-sessions")]
    assert sum("gone.bundle is gone" in note for note in said["notes"]) == 1
    again = await OldHome.at(store, old, service).bring_in()
    assert not any(tally.added for tally in again.tallies.values())

    shutil.rmtree(old)
    shutil.rmtree(elsewhere)
    horizon = await store.db.read(partial(read_horizon, watermark=store.home.ops_watermark))
    assert times.rfc3339(horizon) == "2026-03-04T10:06:07+00:00"
    assert (await definitions.brief_of(store, "ship"))[1] == "Ship in grams."
    assert [it.day for it in (await reports.list_reports(store, 5)).newest] == [date(2026, 3, 4)]
    assert {it.event_type for it in await traces.history(store, DAY)} == {
        "project_iteration_requested",
        "pacing_paused",
    }
    await finish(await follow_ups.land(store, [item_id(1)]))
    assert repo.show("old.txt") == "From before"


@pytest.mark.parametrize("told_by", ["the shell", "systemd", "launchd"])
async def test_a_moved_ledger_is_found_however_the_daemon_was_told(store, monkeypatch, told_by):
    usual = write_home(Path.home() / ".foundry", [item(1, "landed")])
    moved = write_home(Path.home() / "state", [item(2, "landed")]) / "work-items.json"
    if told_by == "the shell":
        monkeypatch.setenv("FOUNDRY_WORK_ITEMS_PATH", str(moved))
    elif told_by == "systemd":
        line = f"\ufeffFOUNDRY_WORK_ITEMS_PATH={moved}\r\n"
        write(Path.home() / ".config/foundry/foundryd.env", line)
    else:
        plist = plistlib.dumps({"EnvironmentVariables": {"FOUNDRY_WORK_ITEMS_PATH": str(moved)}})
        write(Path.home() / "Library/LaunchAgents/com.mojility.foundryd.plist", plist.decode())

    report = await OldHome.at(store, usual).bring_in()

    assert report.tallies["work_items"].added == 2
    assert report.notes == [f"Read {moved}, which FOUNDRY_WORK_ITEMS_PATH names."]


async def test_a_variable_or_a_service_file_that_leads_nowhere_is_named(store, old, monkeypatch):
    monkeypatch.setenv("FOUNDRY_CAMPAIGNS_PATH", str(old / "typo.json"))
    report = await OldHome.at(store, write_home(old)).bring_in()
    assert report.notes == [f"FOUNDRY_CAMPAIGNS_PATH names {old}/typo.json, which does not exist."]
    with pytest.raises(InvalidInput, match="is neither a launchd plist nor"):
        OldHome.at(store, old, write(old / "broken.plist", "<plist><dict>"))


@pytest.mark.parametrize("envelope", [{}, {"trace_id": "a" * 32, "span_id": "b" * 16}])
@pytest.mark.parametrize("logs_came_first", [False, True])
async def test_a_trace_file_becomes_a_tree_of_blocks(store, old, envelope, logs_came_first):
    happened, ran = an_iteration(**envelope)
    write_home(old, events=happened)
    if logs_came_first:
        await OldHome.at(store, old).bring_in()
    write_trace(old / "traces", happened, ran)
    write_trace(old / "traces", happened[1:], ran[1:])  # A part of it, written again.

    await OldHome.at(store, old).bring_in()

    [span] = (await traces.trace(store, happened[2]["id"])).spans
    gates, route = span.blocks
    assert (gates.step.state, gates.step.output) == ("failed", "E  assert 1 == 2\nexit code 1")
    assert (gates.duration.total_seconds(), route.step.summary) == (0.4, "Route ran")
    assert [it.event_type for it in route.emitted] == ["project_iteration_completed"]
    [run] = await traces.history(store, DAY)
    assert (run.event_id, run.status, run.duration_ms) == (happened[0]["id"], "ok", 2000)
    served = await consequences.once_ended(store, run.event_id)
    assert [it.id for it in served.events] == [it["id"] for it in happened]
    assert served.blocks == [gates, route]


async def test_events_with_no_trace_reach_the_history_as_runs(store, old):
    never_ran = {"item_id": item_id(1), "state": "queued", "reason": "ready"}
    logged = [
        event(1, "iteration_requested"),
        event(2, "greet_requested", project="lib"),
        event(3, "retry_requested"),
        event(4, "project_iteration_completed", {"success": False}),
        event(5, "work_item_submitted", never_ran),
        event(6, "validation_requested"),
        event(7, "summarize_completed", causation_id=event(4, "")["id"]),
    ]
    await OldHome.at(store, write_home(old, [item(1, "queued")], logged)).bring_in()
    assert [
        (it.event_type, it.status, it.duration_ms) for it in await traces.history(store, DAY)
    ] == [
        ("validation_requested", "ok", 0),
        ("greeting_requested", "ok", 0),
        ("project_iteration_requested", "failed", 6000),
    ]


async def test_an_earlier_watermark_widens_the_next_digest_and_a_later_one_hides_nothing(
    store, old
):
    async def horizon_after(watermark):
        write(write_home(old) / "ops-digest.watermark", watermark)
        report = await OldHome.at(store, old).bring_in()
        return await store.db.read(partial(read_horizon, watermark=old / "none")), report.faults

    now = times.now().replace(microsecond=0)
    yesterday, last_week = (now - timedelta(days=n) for n in (1, 7))
    await store.db.transaction(partial(pin_horizon, moment=yesterday))
    assert await horizon_after(now.isoformat()) == (yesterday, [])
    assert await horizon_after(last_week.isoformat()) == (last_week, [])
    assert "should hold one RFC 3339 time" in (await horizon_after("soon"))[1][0]


async def test_a_follow_up_keeps_what_is_owed_and_can_be_resumed(world, repo, store, old, finish):
    root = request(1, "Add weights")
    owed = {"of": item_id(1), "commit": "c1c1c1c", "obligation": "remainder", "gaps": ["Ounces"]}
    follow_up = item(2, "needs_decision", kind="follow_up", follow_up=owed, started_at=None)
    follow_up |= {"objective": "Add weights\n- Ounces", "trace_id": root["trace_id"]}
    follow_up |= {"source": {"kind": "work_item", "ref": item_id(1)}, "settled_at": AT}
    write_home(old, [item(1, "landed", started_root=root), follow_up], [root])
    assert (await OldHome.at(store, old).bring_in()).not_kept == {}

    shown = (await queue.detail(store, item_id(2))).to_output()
    assert json.dumps(owed) in json.dumps(shown)
    resumed = await finish(await follow_ups.resume(store, [item_id(2)]))

    assert "- Ounces" in world.prompt(resumed.id)
    settled = (await queue.detail(store, item_id(2))).item
    assert (settled.state, settled.builds_on) == (State.LANDED, item_id(1))


async def test_an_item_whose_dependency_failed_can_still_be_released(repo, store, old):
    waits = item(1, "needs_decision", pending_root=request(1, "Later"), started_at=None)
    await OldHome.at(store, write_home(old, [waits])).bring_in()
    [released] = await item_controls.release(store, [item_id(1)])
    assert released.state is State.QUEUED


async def test_a_pending_recovery_pauses_a_campaign_and_blocks_an_initiative(repo, store, old):
    mended = recovery({"evidence": ["The probe passed"], "resolved_at": AT})
    write_home(
        old,
        campaigns=[
            campaign("adopt", "active", recovery=recovery()),
            campaign("mended", "active", recovery=mended),
        ],
        initiatives=[initiative("ship", recovery=recovery())],
    )
    report = await OldHome.at(store, old).bring_in()

    why = "access unavailable: No token for the staging API"
    stopped, going = [(await missions.mission(store, it)).campaign for it in ("adopt", "mended")]
    assert (stopped.status, stopped.status_reason, report.not_kept) == ("paused", why, {})
    assert (going.status, going.recovery.resolution) == ("active", mended["resolution"])
    [blocker] = (await store.db.read(partial(snapshots.read, name="ship"))).findings
    assert (blocker.kind, blocker.text) == ("blocker", why)
    await campaigns.resume(store, "adopt")
    assert (await missions.mission(store, "adopt")).campaign.status == "active"


@pytest.mark.parametrize("trunk_moved", [False, True])
async def test_a_completion_proposal_can_be_confirmed_while_its_evidence_holds(
    world, repo, store, old, trunk_moved
):
    proposed = proposed_as_done("ship", repo.git("rev-parse", "main").strip())
    member = campaign("adopt", "completed", initiative="ship")
    report = await OldHome.at(
        store, write_home(old, campaigns=[member], initiatives=[proposed])
    ).bring_in()
    saved = await store.db.read(partial(initiatives.get, name="ship"))
    result = saved.result_of(saved.gates[0])
    assert (result.output, result.checked_at.year, report.not_kept) == ("All good", 2026, {})
    if trunk_moved:
        repo.commit({"later.txt": "Since then\n"})

    await initiative_controls.complete(store, "ship", "It works", seen="evt_1_steer")
    await run_until_idle(store)

    after = await store.db.read(partial(initiatives.get, name="ship"))
    assert (after.status == "completed", world.calls()) == (not trunk_moved, [])


async def test_an_initiative_keeps_its_questions_its_order_and_its_intent(store, old):
    def member(name, state, *after):
        fields = {"kind": "candidate", "name": name, "after": after, "intent_state": state}
        return fields | {"intent_ref": f"et:interaction:{name}"}

    question = {"id": "q1", "question": "Grams?", "members": ["drop"], "opened_at": AT}
    receipt = {"proposal_id": "p", "intent_ref": "et:interaction:add", "completed_at": AT}
    derived = initiative(
        "ship",
        members=[member("add", "create"), member("drop", "delete", "add:landed", "add:released")],
        open_questions=[question],
        close_proposals=[{"intent_ref": "et:interaction:add", "evidence": ["src/add.rs"]}],
        completion_receipts=[receipt],
    )
    report = await OldHome.at(store, write_home(old, initiatives=[derived])).bring_in()

    await store.db.transaction(lambda tx: ledger.change(tx, "ship", lambda it: it.initiative))
    now = await store.db.read(partial(snapshots.read, name="ship"))
    drop, [hold] = now.initiative.member("drop"), now.holds_on("drop")
    assert (drop.after, drop.removes, hold.until) == (("add",), True, ("add:released",))
    assert (now.unfinished_intent, now.initiative.steering.text) == (["drop"], "Not yet")
    assert [(it.id, it.members) for it in now.initiative.open_questions] == [("q1", ("drop",))]
    assert [it.intent_ref for it in now.initiative.completion_receipts] == ["et:interaction:add"]
    assert report.not_kept == {"initiatives.close_proposals.evidence": 1}
