"""Every manifest is reported. Only `all_manifests` has unattended work act on the lot."""

import json

import pytest

from engine.control.activity.emit import emit
from tests.support.cargo import Cargo, crate, install
from tests.support.dependencies import run_night, section, writes
from tests.support.engine import run_until_idle
from tests.support.iteration import SUMMARY
from tests.support.manifests import uv_project
from tests.support.supply_chain import scan_all
from tests.support.world import COMPLETE

LEAKY = {
    "package": {"name": "example.com/leaky", "version": "1.0.0"},
    "vulnerabilities": [
        {
            "id": "GO-1",
            "affected": [
                {
                    "package": {"name": "example.com/leaky"},
                    "ranges": [{"events": [{"fixed": "1.0.2"}]}],
                }
            ],
        }
    ],
}


@pytest.fixture
def scanned(world, tmp_path, monkeypatch):
    """Its Cargo.lock is clean and its go.mod is not."""
    Cargo(tmp_path / "tools", monkeypatch)
    report = json.dumps({"results": [{"packages": [LEAKY]}]})
    script = f"grep -q v1.0.0 go.mod && echo '{report}' || echo '{{\"results\": []}}'"
    install(tmp_path / "tools", "osv-scanner", script, monkeypatch)
    files = {"svc/go.mod": "require example.com/leaky v1.0.0\n", "site/Gemfile": ""}
    repo = world.project("app", crate(a="1.0.0") | files | {"dist/package.json": "{}"}, push=True)
    repo.git("tag", "v1.0.0")
    return repo


async def test_the_night_names_what_it_leaves_alone_and_starts_no_task(world, store, registry):
    registry.python("pinned", "1.0", "1.1", "2.0")
    registry.python("forked", "1.0", "1.1")
    registry.python("forked", "1.2", python=">=3.12")
    registry.python("forked", "1.3", age=1)
    files = uv_project(f"{registry.url}/simple", forked=("", "1.0"))
    files |= {"uv.toml": 'exclude-newer = "7 days"', "api/requirements.txt": "pinned==1.0"}
    world.project("app", files, actions={"maintain": True}, update_policy="major")
    world.agent("true", COMPLETE, summary=SUMMARY)

    summary = await run_night(store)

    assert section(summary, "app").replace("\\", "").splitlines() == [
        "- Not applied: forked 1.0 → 1.1 (pyproject.toml), minor, lockfile only",
        "- Left alone: forked 1.0 → 1.2 (pyproject.toml), minor, needs all_manifests",
        "- Left alone: pinned 1.0 → 1.1 (api/requirements.txt), minor, needs all_manifests",
        "- Left alone: pinned 1.0 → 2.0 (api/requirements.txt), major, needs all_manifests",
        "- Too new: forked 1.3, the package manager waits for it to age",
    ]
    [item] = world.query("SELECT id FROM items")
    assert "api/requirements.txt" not in world.prompt(item)


async def test_the_digest_names_every_manifest(world, store, scanned):
    digest = (await scan_all(store, world)).digest
    assert "| GO-1 | example.com/leaky | unknown | v1.0.0 | v1.0.2 | svc/go.mod |" in digest
    assert section(digest, "Not scanned").startswith("- app: site/Gemfile: no lockfile")
    assert section(digest, "Skipped manifests").startswith("- app: dist/package.json, in a folder")


async def test_an_advisory_in_a_go_mod_gets_an_agent_only_with_the_setting(world, store, scanned):
    world.register("app", actions={"maintain": True, "push": True})
    world.agent("touch tidied", COMPLETE, summary=SUMMARY)
    summary = (await run_night(store)).replace("\\", "")
    assert "| v1.0.0 | GO-1 left alone without all_manifests; not scanned: site/Gem" in summary
    await emit(store, "scan_requested", "app", {})
    await run_until_idle(store)
    assert world.events("vulnerability_detected") == []

    world.register("app", all_manifests=True)
    world.agent(writes({"svc/go.mod": "require example.com/leaky v1.0.2"}))
    await emit(store, "scan_requested", "app", {})
    await run_until_idle(store)
    assert scanned.show("svc/go.mod") == "require example.com/leaky v1.0.2"
