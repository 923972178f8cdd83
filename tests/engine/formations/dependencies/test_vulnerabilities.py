import json

import pytest

from engine.control.activity.emit import emit
from engine.control.work import follow_ups, item_controls
from stores.events import Throttle
from tests.support.cargo import Cargo, crate, locked_in
from tests.support.engine import run_until_idle
from tests.support.releases import BUMPS, installed, make_releasable, tags
from tests.support.supply_chain import is_tidy, scan_all

UPGRADES = "cargo update -p leaky --precise 1.0.3"


@pytest.fixture
def cargo(tmp_path, monkeypatch):
    made = Cargo(tmp_path / "tools", monkeypatch)
    made.advise("R-1", "leaky", fixed="1.0.2", aliases=["CVE-1"])
    return made


@pytest.fixture
def app(world, cargo):
    """Released with the advisory, which trunk still has."""
    repo = world.project("app", crate(leaky="1.0.0", other="1.0.0"), push=True)
    repo.git("tag", "v1.9.0")
    world.agent(UPGRADES)
    return repo


@pytest.fixture
def run(store, world):
    """Emit an event, and return the project's latest item once all is done."""

    async def run(event="vulnerability_detected", throttle=Throttle.FULL, **payload):
        payload = {"cve": "CVE-1", **payload} if event == "vulnerability_detected" else payload
        await emit(store, event, "app", payload, throttle)
        await run_until_idle(store)
        return world.item(world.query("SELECT id FROM items ORDER BY placed_at")[-1])

    return run


def said(world, event, *keys):
    return [tuple(it["payload"].get(key) for key in keys) for it in world.events(event)]


async def test_the_dirty_path_lands_a_fix_and_the_audit_after_its_push_ends_there(world, app, run):
    item = await run(vulnerable=True, dirty=True)
    assert (item["kind"], item["state"], item["pushed"]) == ("remediation", "landed", True)
    assert locked_in(app.origin.show("Cargo.lock"))["leaky"] == "1.0.3"
    assert "R-1 (also CVE-1) in leaky 1.0.0, locked in Cargo.lock" in world.prompt(item["id"])
    assert said(world, "release_tag_audited", "tag", "vulnerable") == [("v1.9.0", True)] * 2
    assert said(world, "main_branch_audited", "dirty") == [(True,), (False,)]
    assert said(world, "remediation_completed", "cve", "success") == [("CVE-1", True)]
    assert said(world, "project_changes_pushed", "cve") == [("CVE-1",)]
    assert world.calls().count("execution") == 1
    assert is_tidy(app)


async def test_the_clean_path_runs_no_agent(world, app, run):
    app.publish(crate(leaky="1.0.2"))
    await run(dirty=True)
    assert said(world, "main_branch_audited", "vulnerable", "dirty") == [(True, False)]
    assert (world.calls(), is_tidy(app)) == ([], True)


async def test_the_latest_release_may_be_known_only_to_origin(world, app, run):
    app.publish(crate(leaky="1.0.2"))
    app.origin.git("tag", "--annotate", "--message=Release", "v1.10.0")
    app.git("tag", "v2.0.0-rc1", "v1.9.0")
    await run()
    assert said(world, "release_tag_audited", "tag", "vulnerable") == [("v1.10.0", False)]
    assert world.events("main_branch_audited") == []


async def test_a_scanner_that_cannot_run_leaves_the_report_as_it_is(world, cargo, app, run):
    cargo.go_down()
    await run()
    [(vulnerable, error)] = said(world, "release_tag_audited", "vulnerable", "scan_error")[:1]
    assert vulnerable
    assert "couldn't fetch" in error
    [(success, summary)] = said(world, "remediation_completed", "success", "summary")
    assert success
    assert summary.endswith("no scanner could confirm it")


async def test_one_agent_run_pays_for_all_that_one_upgrade_fixes(world, cargo, app, run):
    cargo.advise("R-2", "leaky", fixed="1.0.3")
    cargo.advise("R-3", "other", fixed="1.1.0")
    world.agent(f"grep -q 1.0.3 Cargo.lock && cargo update -p other --precise 1.1.0; {UPGRADES}")
    await run("scan_requested")
    assert said(world, "vulnerability_detected", "cve", "handled_by") == [
        ("R-1", None),
        ("R-2", "R-1"),
        ("R-3", None),
    ]
    assert world.calls().count("execution") == 2
    assert locked_in(app.show("Cargo.lock")) == {"leaky": "1.0.3", "other": "1.1.0"}
    # The release is called for once, when the last of them has gone.
    assert said(world, "main_branch_audited", "dirty") == [(True,), (True,), (True,), (False,)]


async def test_an_advisory_newer_than_the_release_is_still_fixed(world, cargo, run):
    repo = world.project("app", crate(other="1.0.0"), origin=False)
    repo.git("tag", "v1.0.0")
    repo.commit(crate(leaky="1.0.0"))
    world.agent(UPGRADES)
    await run("scan_requested")
    assert said(world, "main_branch_audited", "vulnerable", "dirty") == [(False, True)]
    assert locked_in(repo.show("Cargo.lock")) == {"leaky": "1.0.3"}


ACCEPTS = json.dumps({"allowed": [{"cve": "R-1"}]})


@pytest.mark.parametrize(
    ("script", "state", "reason"),
    [
        ("cargo update -p leaky --precise 1.0.1", "preserved", "leaves R-1 in leaky 1.0.1"),
        ("rm Cargo.lock", "preserved", "Cargo.lock is gone"),
        (f"{UPGRADES}; touch broken", "preserved", "required gate failed"),
        (f"echo '{ACCEPTS}' > .supply-chain-allow.json", "needs_decision", "needs review: "),
    ],
)
async def test_anything_short_of_a_fix_is_no_success_and_is_not_paid_for_again(
    world, app, run, script, state, reason
):
    world.agent(script)
    item = await run("scan_requested")
    assert item["state"] == state
    assert reason in item["reason"]
    [(success, review)] = said(world, "remediation_completed", "success", "needs_review")
    assert (success, bool(review)) == (False, state == "needs_decision")
    assert app.origin.subjects() == ["Start"]

    assert f"already in hand: {item['id']}" in (await run("scan_requested"))["reason"]
    assert world.calls() == ["execution"]


async def test_a_remediation_that_was_tried_again_is_still_in_hand(store, world, app, run):
    world.agent("exit 1")
    first = await run()
    [second] = await follow_ups.resume(store, [first["id"]])
    await item_controls.close(store, [first["id"]], "tried again")
    await run_until_idle(store)
    assert f"already in hand: {second.id}" in (await run("scan_requested"))["reason"]


async def test_a_scan_that_cannot_run_fails(cargo, app, run):
    cargo.go_down()
    item = await run("scan_requested")
    assert item["state"] == "failed"
    assert "not scanned: Cargo.lock (cargo)" in item["reason"]


async def test_an_accepted_advisory_is_named_and_left(world, app, run):
    world.register("app", audit_exceptions=["cve-1"])
    item = await run("scan_requested")
    assert item["reason"] == "no live advisories; accepted: R-1 (allowlist)"
    assert world.events("vulnerability_detected") == []


async def test_a_dry_run_shows_the_chain_and_changes_nothing(world, app, run):
    before = app.git("for-each-ref")
    await run("scan_requested", Throttle.DRY_RUN)
    assert said(world, "remediation_completed", "success", "dry_run") == [(True, True)]
    assert (app.git("for-each-ref"), is_tidy(app), world.calls()) == (before, True, [])


async def nightly(store, world):
    world.register("app", actions={"maintain": True, "push": True})
    await emit(store, "maintenance_cycle_started", "system", {})
    await run_until_idle(store)
    return world.events("maintenance_summary_written")[0]["payload"]["markdown"]


async def test_the_nightly_summary_names_an_audit_that_could_not_run(store, world, cargo, app):
    cargo.go_down()
    world.agent("touch tidied")
    summary = await nightly(store, world)
    assert "## Scanner failures\n\n- app: Cargo.lock (cargo): cargo audit exited 1" in summary
    assert "| app | v1.9.0 | scanner failed |" in summary
    assert "| app | improved |" in summary


async def test_another_push_queues_a_remediation_once(store, world, app):
    world.agent(f"[ -e tidied ] && {UPGRADES}; touch tidied")
    assert "| app | v1.9.0 | vulnerable: R-1 |" in await nightly(store, world)
    assert said(world, "remediation_completed", "cve", "success") == [("R-1", True)]
    assert world.calls().count("execution") == 2


async def test_a_push_is_audited_without_a_release_and_only_what_has_a_fix_is_queued(
    store, world, cargo
):
    cargo.advise("R-2", "other")
    repo = world.project("app", crate(leaky="1.0.0", other="1.0.0"))
    world.agent(f"[ -e tidied ] && {UPGRADES}; touch tidied")
    await nightly(store, world)
    assert said(world, "vulnerability_detected", "cve") == [("R-1",)]
    assert locked_in(repo.origin.show("Cargo.lock"))["leaky"] == "1.0.3"


class TestRelease:
    """v1.2.3 has the advisory."""

    @pytest.fixture
    def repo(self, world, cargo):
        return world.project("app", crate(leaky="1.0.0", other="1.0.0"))

    @pytest.fixture(autouse=True)
    def releasable(self, world, repo, github):
        make_releasable(world, repo)
        world.agent(f'{BUMPS}\n[ -n "$tag" ] || {{ git checkout VERSION; {UPGRADES}; }}')

    def assert_released_once(self, world, repo, cve):
        assert tags(repo.origin) == ["v1.2.3", "v1.2.4"]
        assert locked_in(repo.origin.show("Cargo.lock", "v1.2.4"))["leaky"] != "1.0.0"
        assert said(world, "release_completed", "release", "cve", "success") == [
            ("patch", cve, True)
        ]
        assert said(world, "release_pipeline_completed", "status") == [("success",)]
        assert installed(world)[-1] == "1.2.4"

    async def test_the_clean_path_releases_and_installs(self, world, repo, run):
        repo.publish(crate(leaky="1.0.2"))
        assert (await run())["state"] == "landed"
        self.assert_released_once(world, repo, "CVE-1")

        await run()
        assert said(world, "release_tag_audited", "tag", "vulnerable")[-1] == ("v1.2.4", False)
        assert world.calls() == ["execution"]

    async def test_a_fix_is_released_although_another_advisory_has_none(
        self, world, cargo, repo, run
    ):
        cargo.advise("R-2", "other")
        release = await run()
        assert (release["kind"], release["state"]) == ("release", "landed")
        self.assert_released_once(world, repo, "CVE-1")
        assert installed(world) == ["1.2.3", "1.2.4"]

    async def test_one_release_follows_the_last_auto_fix(
        self, store, world, cargo, repo, monkeypatch
    ):
        monkeypatch.setenv("FOUNDRY_SUPPLY_CHAIN_REMEDIATE", "1")
        cargo.advise("R-2", "other", fixed="1.0.1")
        assert (await scan_all(store, world)).statuses() == {"R-1": "applied", "R-2": "applied"}
        self.assert_released_once(world, repo, "R-1")
        assert repo.origin.subjects()[0] == "Release v1.2.4"

    async def test_without_the_release_action_the_fix_only_lands(self, world, repo, run):
        world.register("app", actions={"push": True, "release": False})
        assert (await run())["state"] == "landed"
        await run()
        assert said(world, "main_branch_audited", "vulnerable", "dirty")[1:] == [(True, False)] * 2
        assert (tags(repo), tags(repo.origin)) == (["v1.2.3"], ["v1.2.3"])
        assert world.calls() == ["execution"]

    async def test_an_auto_fix_that_awaits_its_merge_is_neither_applied_nor_repeated(
        self, store, world, cargo, repo, monkeypatch
    ):
        monkeypatch.setenv("FOUNDRY_SUPPLY_CHAIN_REMEDIATE", "1")
        cargo.newest(leaky="1.0.3")
        world.register("app", landing="pr")
        for _ in range(2):
            assert (await scan_all(store, world)).statuses() == {"R-1": "skipped"}
        assert len(world.events("pull_request_opened")) == 1
        assert (tags(repo.origin), world.calls()) == (["v1.2.3"], [])
