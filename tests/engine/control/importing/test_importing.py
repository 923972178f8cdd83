"""Importing a Rust Foundry home, and carrying on with the work that it held."""

import json
import tracemalloc

import pytest

from engine.control.activity import traces
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import missions
from engine.control.importing import OldHome
from engine.control.work import diffs, follow_ups, item_controls, queue
from stores.disk import locks
from stores.errors import InvalidInput, Refused
from stores.missions import findings, initiatives
from stores.reports.advisories import latest_scan
from stores.settings.sentinels import Sentinels
from stores.work import pauses
from stores.work.items import State
from tests.support.engine import run_until_idle
from tests.support.rust_home import (
    AT,
    TRACE,
    campaign,
    event,
    initiative,
    item,
    item_id,
    request,
    write_home,
)


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def bring_in(store, old):
    async def run(*args, **contents):
        return await OldHome.at(store, write_home(old, *args, **contents)).bring_in()

    return run


async def shown(store, number):
    return (await queue.detail(store, item_id(number))).item


async def test_running_items_fail_and_waiting_ones_are_held_so_nothing_starts(
    world, repo, store, bring_in
):
    states = ["submitted", "queued", "held", "running", "preserved", "landed", "cancelled"]
    await bring_in([item(n, state) for n, state in enumerate(states)])
    await run_until_idle(store)
    found = [await shown(store, n) for n in range(len(states))]
    assert [it.state for it in found] == ["held"] * 3 + ["failed", *states[4:]]
    assert (any(it.occupying for it in found), world.calls()) == (False, [])


async def test_a_held_item_runs_its_own_request_once_released(world, repo, store, bring_in, finish):
    root = request(1, "The whole prompt")
    await bring_in([item(1, "queued", pending_root=root)], [root])
    assert await traces.history(store, (await shown(store, 1)).submitted_at.date()) == []

    landed = await finish(await item_controls.release(store, [item_id(1)]))

    assert (landed.state, "The whole prompt" in world.prompt(landed.id)) == (State.LANDED, True)
    assert (await traces.trace(store, landed.id)).blocks


async def test_preserved_work_can_be_read_and_landed(world, repo, store, bring_in, finish):
    repo.git("switch", "--create", "foundry-task/old")
    repo.commit({"old.txt": "From before\n"})
    repo.git("switch", "main")
    cleanup = {"reference": "x", "commit": None, "remote": False, "deleted": False, "error": None}
    kept = {
        "verdict": "defect",
        "preservation_ref": "foundry-task/old",
        "branch_cleanup": [cleanup],
    }
    await bring_in([item(1, "preserved", disposition=kept)])

    await diffs.write_diff(store, item_id(1), world.root / "diff")
    await finish(await follow_ups.land(store, [item_id(1)]))

    assert "+From before" in (world.root / "diff").read_text()
    assert (repo.show("old.txt"), (await shown(store, 1)).state) == ("From before", State.LANDED)


@pytest.mark.parametrize("kept", [{"preservation_ref": "gone"}, {"landed_commit": "a" * 40}])
async def test_work_that_is_missing_is_not_shown_as_no_change(world, repo, store, bring_in, kept):
    await bring_in([item(1, "preserved", disposition=kept)])
    [work] = kept.values()
    with pytest.raises(Refused, match=f"is at {work}, which .* does not have"):
        await diffs.write_diff(store, item_id(1), world.root / "diff")


async def test_work_whose_request_is_unknown_is_never_taken_for_done(repo, store, bring_in):
    await bring_in([item(1, "queued", kind="workflow", pending_root=event(1, "of_a_plugin"))])
    assert (await shown(store, 1)).state is State.FAILED
    with pytest.raises(Refused, match="imported without its request"):
        await follow_ups.resume(store, [item_id(1)])


async def test_old_names_and_traces_are_readable_and_in_the_history(store, bring_in):
    settled = {"item_id": item_id(1), "state": "landed", "reason": "done"}
    await bring_in(
        [item(1, "landed")],
        [
            event(1, "iteration_requested", trace_id=TRACE),
            event(2, "charter_validated", {"success": False}, trace_id=TRACE),
            event(3, "greet_requested"),
            event(4, "work_item_settled", settled),
        ],
    )
    found = await traces.trace(store, TRACE)
    assert found.is_flat
    names = [it.event_type for it in found.events]
    assert names == ["project_iteration_requested", "charter_check_completed"]
    *_, ran = await traces.history(store, found.events[0].occurred_at.astimezone().date())
    assert (ran.trace_id, ran.status, ran.duration_ms) == (TRACE, "failed", 1000)
    [untraced] = (await traces.trace(store, f"evt_{3:024x}")).events
    assert untraced.event_type == "greeting_requested"
    assert (await queue.detail(store, item_id(1))).to_output()["events"][0]["reason"] == "done"


async def test_nothing_acts_on_old_events_and_new_ones_are_still_exported(
    world, repo, store, bring_in, task
):
    await bring_in(events=[event(1, "supply_chain_scanned", {"projects": "of another shape"})])
    assert await store.db.read(latest_scan) is None
    assert (await task()).state is State.LANDED
    [log] = store.home.events.iterdir()
    assert json.loads(log.read_text().splitlines()[0])["event_type"] == "execution_requested"


async def test_bad_lines_and_records_are_counted_and_named(store, bring_in):
    def line(number, **changes):
        return json.dumps(event(number, "fine") | changes).encode()

    report = await bring_in(
        [item(1, "landed"), item(2, "sleeping"), "text"],
        [
            b"\xef\xbb\xbf" + line(1) + b"\r\n\r\n",
            b"[]\n\xff\xfe\n",
            line(2, occurred_at="yesterday") + b"\n",
            line(3, payload={"half": "\ud800"}) + b"\n",
            b"[" * 100_000 + b"\n",
            line(4) + b"\n",
            line(5)[:40],
        ],
    )
    counts = {part: (it.added, it.bad) for part, it in report.tallies.items() if it.added}
    assert counts == {"work_items": (1, 2), "events": (2, 6)}
    assert report.faults[0].startswith(f"work-items.json, items[1] ({item_id(2)}): state: should")
    assert [fault.partition(":")[0] for fault in report.faults[2:]] == [
        f"events/2026-03.jsonl, line {number}" for number in (3, 4, 5, 6, 7, 9)
    ]


async def test_a_log_is_read_in_bounded_memory(store, old):
    padding = {"output": "x" * 20_000}
    write_home(old, events=(event(n, "big", padding, trace_id=f"t{n}") for n in range(2000)))
    home, progress = OldHome.at(store, old), []
    tracemalloc.start()
    report = await home.bring_in(progress.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report.tallies["events"].added, sum(progress)) == (2000, home.log_bytes)
    assert peak < home.log_bytes / 4


async def test_an_escalated_campaign_keeps_its_question_and_its_work(repo, store, bring_in):
    result = {"verdict": "defect", "diagnosis": "Wrong", "summary": "Wrong"}
    result |= {"success": False, "landed": False, "preservation_ref": "foundry-task/old"}
    source = {"kind": "campaign", "ref": "adopt", "cycle": 1}
    await bring_in(
        [item(1, "preserved", kind="campaign_cycle", lane="campaign", source=source)],
        [event(1, "campaign_escalated", {"campaign": "adopt", "reason": "Grams or ounces?"})],
        campaigns=[campaign("adopt", "escalated", pending_run_result=result)],
    )
    mission = await missions.mission(store, "adopt")
    assert mission.campaign.open_escalation.reason == "Grams or ounces?"
    assert (mission.campaign.unmerged_ref, len(mission.cycles)) == ("foundry-task/old", 1)
    await campaigns.decide(store, "adopt", "Grams")
    assert (await missions.mission(store, "adopt")).campaign.status == "active"


async def test_initiatives_come_with_their_steering_and_findings(store, bring_in):
    finding = {"id": "fnd_1", "initiative": "ship", "from": {"kind": "owner", "id": "Ada"}}
    finding |= {"to": [], "kind": "owner_note", "text": "Grams", "recorded_at": AT, "audit": None}
    proposed = initiative("ship", completion_proposal={"of": "another shape"})
    proposed["owner_decisions"] = [{"decision": "Grams", "authorized_by": "Ada", "decided_at": AT}]

    report = await bring_in(initiatives=[proposed], findings=[finding])

    def read(tx):
        [steering] = initiatives.steerings(tx, "ship", 5)
        return initiatives.get(tx, "ship"), steering, findings.of_initiative(tx, "ship")

    saved, steering, [found] = await store.db.read(read)
    assert (saved.members[0].name, saved.wake, saved.unknown_keys()) == ("adopt", None, [])
    assert [it.decision for it in saved.decisions_for("adopt")] == ["Grams"]
    assert (steering.prompt, saved.steering.id, found.text) == ("Steer", steering.id, "Grams")
    assert report.notes == ["Initiative 'ship' is without its completion_proposal."]


async def test_settings_replace_seeds_and_never_what_the_owner_set(world, repo, store, bring_in):
    await store.sentinels.update(lambda _: Sentinels().seeded())
    nightly = store.sentinels.read().get("nightly-maintenance").to_json() | {"enabled": False}
    entry = {"path": "/srv/x", "stack": "rust", "agent": "", "repo": "a/b", "branch": "main"}
    projects = [entry | {"name": name, "skip": None, "install": None} for name in ("app", "lib")]

    report = await bring_in(
        settings={
            "registry.json": {"version": 2, "projects": projects},
            "sentinels.json": {"version": 1, "sentinels": [nightly]},
            "agents.json": {"version": 1, "providers": {"claude": {"models": {"deep": "mine"}}}},
            "pacing.json": {"max_running": 3},
            "token-rates.json": {"version": 1, "rates": {"mine": {"input": "dear"}}},
        }
    )

    assert store.registry.read().get("app").path == repo.path
    assert store.registry.read().get("lib").repo == "a/b"
    assert not store.sentinels.read().get("nightly-maintenance").enabled
    assert store.agents.read().providers["claude"].models["deep"] == "mine"
    assert (store.pacing.read().max_running, store.pacing.read().max_usd_per_day) == (3, 50)
    assert report.notes == ["registry.json: 'app' differs here, and stays as you have it."]
    [unreadable] = report.unreadable
    assert "token-rates.json: rates.mine.input" in unreadable


async def test_a_second_import_adds_nothing_and_undoes_nothing(world, store, old, bring_in):
    root = request(1, "Done long ago")
    await bring_in(
        [item(1, "landed", started_root=root), item(2, "queued")],
        [root, event(2, "task_run_completed", {"success": True}, trace_id=root["trace_id"])],
        {"pacing-state.json": {"version": 1, "paused": ["campaign"]}, "pacing.json": {}},
        campaigns=[campaign("adopt", "paused")],
        initiatives=[initiative("ship")],
    )
    assert await store.db.read(pauses.paused) == ("campaign",)
    await store.db.transaction(lambda tx: pauses.save(tx, []))
    await item_controls.cancel(store, [item_id(2)])

    async def everything():
        files = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
        rows = await store.db.read(lambda tx: list(tx.iterdump()))
        return files, [row for row in rows if "'position'" not in row]  # Any write moves it.

    before = await everything()
    again = await OldHome.at(store, old).bring_in()
    assert (sum(it.added for it in again.tallies.values()), await everything()) == (0, before)


def test_a_folder_that_is_no_home_or_still_has_its_daemon_is_refused(store, old):
    with pytest.raises(InvalidInput, match="is no Foundry home"):
        OldHome.at(store, old.parent)
    write_home(old)
    with locks.try_lock(old / "foundryd.lock"), pytest.raises(Refused, match="Stop it first"):
        OldHome.at(store, old)
