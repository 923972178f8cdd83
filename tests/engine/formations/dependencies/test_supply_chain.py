import json
from datetime import date

import pytest

from engine.control.activity.emit import emit
from engine.control.work.item_controls import stop
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.dependencies.supply_chain.auditing import apply_allowlist
from stores.events import Throttle
from stores.reports.advisories import ProjectScan, Vulnerability, latest_scan
from tests.support.cargo import Cargo, crate, install, locked_in
from tests.support.engine import engine_running
from tests.support.supply_chain import is_tidy, scan_all
from tests.support.waiting import eventually

FOUND = Vulnerability(cve="PYSEC-1", package="leaky", aliases=("CVE-1", "GHSA-1"))


def allowlist(*entries):
    return json.dumps({"version": 1, "allowed": list(entries)})


def refuses(version):
    return {"name": "test", "command": f"! grep -qF {version} Cargo.lock", "required": True}


@pytest.fixture
def cargo(tmp_path, monkeypatch):
    return Cargo(tmp_path / "tools", monkeypatch)


@pytest.fixture
def fixing(cargo, monkeypatch):
    monkeypatch.setenv("FOUNDRY_SUPPLY_CHAIN_REMEDIATE", " Yes")
    cargo.advise("R-1", "leaky", fixed="1.0.2")


@pytest.mark.parametrize(
    ("entries", "exceptions", "status"),
    [
        ([], [], None),
        ([{"cve": "CVE-2"}], [], None),
        ([{"cve": " cve-1 "}], [], "allowlisted"),
        ([{"cve": "CVE-1", "expires": "2026-09-01"}], [], "allowlisted"),
        ([{"cve": "CVE-1", "expires": "2026-08-31"}], [], "expired"),
        ([{"cve": "CVE-1", "reason": None}], [], "allowlisted"),
        ([{"cve": "CVE-1", "expires": "soon"}], [], "expired"),
        ([{"cve": "CVE-1", "expires": 2027}], [], "expired"),
        ([{"cve": "CVE-1", "expires": "2020-01-01"}, {"cve": "GHSA-1"}], [], "allowlisted"),
        ([], ["ghsa-1"], "allowlisted"),
    ],
)
def test_an_advisory_is_accepted_under_any_name_until_it_expires(entries, exceptions, status):
    raw = ProjectScan(project="app", findings=(FOUND,))
    scan = apply_allowlist(
        raw, allowlist(*entries).encode("utf-8-sig"), exceptions, date(2026, 9, 1)
    )
    assert [it.status for it in scan.suppressed] == [status] * bool(status)
    assert scan.findings == (() if status == "allowlisted" else (FOUND,))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"allowed": [{"cve": "CVE-1"},]}', "line 1: trailing comma"),
        (allowlist({"cve": "CVE-1", "expiry": "2020-01-01"}), "did you mean 'expires'"),
        ("", "the file is empty"),
    ],
)
def test_an_allowlist_with_a_mistake_accepts_nothing_and_says_why(content, cause):
    raw = ProjectScan(project="app", findings=(FOUND,))
    scan = apply_allowlist(raw, content.encode(), [], date(2026, 9, 1))
    assert scan.findings == (FOUND,)
    assert cause in scan.allowlist_warning


async def test_the_digest_tells_live_accepted_lapsed_and_unknown_apart(store, world, cargo, clock):
    clock.set("2026-09-01T12:00:00+00:00")
    cargo.advise("R-1", "leaky", fixed="1.0.2")
    cargo.advise("R-2", "leaky", aliases=["CVE-2"])
    cargo.advise("R-3", "leaky")
    accepted = allowlist(
        {"cve": "CVE-2", "reason": "not [reached](x)", "expires": "2027-01-01"},
        {"cve": "R-3", "reason": "dev only", "expires": "2026-01-01"},
    )
    files = {**crate("cli/", leaky="1.0.0"), ".supply-chain-allow.json": accepted, "pom.xml": ""}
    repo = world.project("app", files)
    repo.write(crate("cli/", leaky="1.0.2"))  # Trunk is audited, and not the owner's files.
    world.project("notes", origin=False)
    world.project("resting", files, origin=False, skip="for now")
    world.register("gone", path=str(world.root / "gone"), branch="main")
    before = repo.tip()

    scanned = await scan_all(store, world)

    assert scanned.digest.replace(str(world.root), "").replace("\\", "") == DIGEST
    assert "not \\[reached\\](x)" in scanned.digest
    assert (repo.tip(), repo.status(), is_tidy(repo)) == (
        before,
        " M cli/Cargo.lock\n M cli/Cargo.toml",
        True,
    )
    latest = await store.db.read(latest_scan)
    assert [found.cve for found in latest.live_findings("app")] == ["R-1", "R-3"]


DIGEST = """\
# Supply-chain scan, 2026-09-01

1 auto-fixable · 1 policy-call · 2 projects not scanned

## Live findings

### app

| Advisory | Package | Severity | Version | Fix | Lockfile |
| --- | --- | --- | --- | --- | --- |
| R-1 | leaky | unknown | 1.0.0 | 1.0.2 | cli/Cargo.lock |
| R-3 | leaky | unknown | 1.0.0 | policy call | cli/Cargo.lock |

## Lapsed acceptances

- app: R-3, expired on 2026-01-01: dev only

## Accepted

- app: R-2, until 2027-01-01: not [reached](x)

## Not scanned

- app: pom.xml: no lockfile that Foundry can audit
- gone: /gone is not a directory.

## No dependency manifests

- notes
"""


async def test_only_a_scan_that_ran_is_clean(store, world, cargo):
    world.project("app", crate(leaky="1.0.0"), origin=False)
    assert "No live supply-chain advisories." in (await scan_all(store, world)).digest
    cargo.go_down()
    digest = (await scan_all(store, world)).digest
    assert "Nothing found, with 1 project not scanned." in digest
    assert "couldn't fetch advisory database" in digest


async def test_a_scan_waits_for_its_repository_and_a_stop_leaves_nothing(
    store, world, cargo, tmp_path, monkeypatch
):
    repo, working, scanning = world.project("app", crate()), world.barrier(), world.barrier("scan")
    world.agent(f"{working}; touch made")
    install(tmp_path / "tools", "cargo", str(scanning), monkeypatch)

    async def audit_item():
        return world.query("SELECT id FROM items WHERE body LIKE '%project_audit_requested%'")

    async def comes_true(check):
        async def poll():
            return check()

        await eventually(poll, "the scan")

    async with engine_running(store):
        task = await submit_task(store, NewTask("app", "Add a file"))
        await comes_true(working.is_reached)
        await emit(store, "supply_chain_scan_started", "system", {})
        [audit] = await eventually(audit_item, "the audit")
        assert world.item(audit)["reason"] == f"repository busy: {task.id}"
        working.open()
        await comes_true(scanning.is_reached)
        await stop(store, [audit])
        await comes_true(lambda: world.events("supply_chain_scan_completed"))
    assert world.events("supply_chain_scanned")[0]["payload"]["projects"][0]["scan_error"]
    assert is_tidy(repo)


async def test_a_dry_run_scans_and_changes_nothing(store, world, fixing):
    repo = world.project("app", crate(leaky="1.0.0"), push=True)
    before = repo.git("for-each-ref")
    scanned = await scan_all(store, world, Throttle.DRY_RUN)
    assert [found["cve"] for found in scanned.projects["app"]["findings"]] == ["R-1"]
    assert (scanned.outcomes, scanned.digest) == ({}, None)
    assert (repo.git("for-each-ref"), is_tidy(repo)) == (before, True)
    assert await store.db.read(latest_scan) is None


async def test_one_full_update_lands_for_all_that_it_clears(store, world, cargo, fixing):
    cargo.advise("R-2", "other", fixed="1.1.0")
    cargo.advise("R-3", "ancient", fixed="2.0.0")
    cargo.newest(leaky="1.4.0", other="1.1.0")
    repo = world.project("app", crate(leaky="1.0.0", other="1.0.0", ancient="1.0.0"), push=True)
    scanned = await scan_all(store, world)
    assert scanned.statuses() == {"R-1": "applied", "R-2": "applied", "R-3": "task_lane"}
    assert scanned.outcomes["R-1"]["detail"].startswith("full_update: ")
    assert "`foundry task app 'Upgrade ancient from 1.0.0 to 2.0.0 in app" in scanned.digest
    assert repo.origin.subjects() == [
        "chore: update dependency lockfile to latest compatible versions",
        "Start",
    ]
    assert [found.cve for found in (await store.db.read(latest_scan)).live_findings("app")] == [
        "R-3"
    ]
    assert is_tidy(repo)
    assert world.calls() == []


async def test_a_rollback_undoes_no_other_fix(store, world, cargo, fixing):
    cargo.advise("R-2", "other", fixed="1.6.6")
    cargo.advise("R-3", "third", fixed="1.0.1")
    cargo.newest(leaky="1.4.0", other="1.6.6")
    files = crate(leaky="1.0.0", other="1.0.0", third="1.0.0")
    repo = world.project("app", files, gates=[refuses("1.6.6")], origin=False)
    scanned = await scan_all(store, world)
    assert scanned.statuses() == {"R-1": "applied", "R-2": "rolled_back", "R-3": "applied"}
    assert scanned.outcomes["R-2"]["detail"] == (
        "targeted_pin (after the full update failed the gate test):"
        " the pin of other failed the gate test"
    )
    assert locked_in(repo.show("Cargo.lock")) == {
        "leaky": "1.0.2",
        "other": "1.0.0",
        "third": "1.0.1",
    }
    assert is_tidy(repo)
    endings = [event["payload"]["ending"] for event in world.events("change_concluded")]
    assert endings == ["rejected", "landed", "rejected", "landed"]  # Each ends once.


@pytest.mark.parametrize(
    ("newest", "why"),
    [
        ("2.0.0", "moved other from 1.0.0 to 2.0.0, which is a major"),
        ("1.2.0", "moved other to 1.2.0, past its hold at 1.1"),
        ("1.1.5", "brought in R-9"),
    ],
)
async def test_a_full_update_that_goes_too_far_gives_way_to_a_pin(
    store, world, cargo, fixing, newest, why
):
    cargo.advise("R-9", "other", since="1.1.5", fixed="1.2.0")
    cargo.newest(leaky="1.4.0", other=newest)
    holds = [{"package": "other", "max": "1.1"}]
    files = crate(leaky="1.0.0", other="1.0.0") | {
        ".dependency-holds.json": json.dumps({"holds": holds})
    }
    repo = world.project("app", files, origin=False)
    scanned = await scan_all(store, world)
    assert scanned.outcomes["R-1"]["detail"].startswith(
        f"targeted_pin (after the full update {why})"
    )
    assert locked_in(repo.show("Cargo.lock")) == {"leaky": "1.0.2", "other": "1.0.0"}


async def test_a_fix_passes_a_hold_that_has_none_inside_it_and_says_so(store, world, fixing):
    holds = json.dumps({"holds": [{"package": "leaky", "max": "1.0.1"}]})
    world.project("app", crate(leaky="1.0.0") | {".dependency-holds.json": holds}, origin=False)
    outcome = (await scan_all(store, world)).outcomes["R-1"]
    assert outcome["status"] == "applied"
    assert "overrides the hold at 1.0.1" in outcome["detail"]


async def test_a_fix_that_no_gate_could_verify_is_not_made(store, world, fixing):
    repo = world.project("app", crate(leaky="1.0.0"), gates=(), origin=False)
    assert (await scan_all(store, world)).statuses() == {"R-1": "skipped"}
    assert (repo.subjects(), is_tidy(repo)) == (["Start"], True)


async def test_a_fix_that_waits_for_its_owner_is_not_made_twice(store, world, fixing):
    repo = world.project("app", crate(leaky="1.0.0"), origin=False, landing="ask")
    assert "yours to land" in (await scan_all(store, world)).outcomes["R-1"]["detail"]
    assert "is preserved" in (await scan_all(store, world)).outcomes["R-1"]["detail"]
    [kept] = set(repo.branches()) - {"main"}
    assert (repo.subjects(), locked_in(repo.show("Cargo.lock", kept))) == (
        ["Start"],
        {"leaky": "1.0.2"},
    )
