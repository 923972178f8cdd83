"""Foundry is replaced while other work goes on."""

import shutil
from pathlib import Path

import pytest

from stores.disk.locks import holder
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
MIGRATION = (
    "ALTER TABLE items ADD COLUMN added_later TEXT; ALTER TABLE items DROP COLUMN added_later"
)


@pytest.fixture
def installation(world):
    """A copy of Foundry that a test can replace, ahead of the real one on the import path."""
    site = world.root / "site"

    def install(version):
        shutil.rmtree(site, ignore_errors=True)
        for package in ("foundry_tui", "engine", "stores"):
            shutil.copytree(ROOT / package, site / package)
        (site / f"foundry-{version}.dist-info").mkdir()
        metadata = f"Metadata-Version: 2.1\nName: foundry\nVersion: {version}\n"
        (site / f"foundry-{version}.dist-info/METADATA").write_text(metadata)
        if version == "2.0":
            newest = max((site / "stores/migrations").glob("*.sql"))
            newest.with_name(f"{int(newest.name[:4]) + 1:04}_later.sql").write_text(MIGRATION)
        return {"PYTHONPATH": str(site)}

    return install


def test_change_foundry_while_work_continues(world, installation):
    world.project("sample-rs")
    world.foundry(
        "sentinel", "add", "yearly", "--cron", "0 0 29 2 *", "--event", "greeting_requested"
    )
    repo, barrier = world.project("app"), world.barrier()
    world.agent(f'{barrier}; touch "$FOUNDRY_WORK_ITEM"')
    env = installation("1.0")
    engine = world.engine(env)
    development = ("--addr", "http://127.0.0.1:50051")
    world.foundry(*development, "validate", "sample-rs", env=env)
    assert "1/1 gates passed" in world.foundry(*development, "queue", env=env).out
    running, waiting = world.submit(env=env), world.submit(env=env)
    barrier.wait()

    timed_out = world.foundry("pacing", "drain", "--timeout", "0s", code=1, env=env).out
    assert timed_out.startswith(f"still running after the timeout:\n  {running}")
    drain = world.spawn("pacing", "drain", "--timeout", "30m", env=env)
    until(lambda: "Waiting for" in drain.log.read_text())
    barrier.open()
    assert drain.wait() == 0
    assert f"settled {running}: landed — landed on main" in drain.log.read_text()

    engine.terminate()
    assert engine.wait() == 0
    env = installation("2.0")
    world.engine(env)
    assert world.foundry("--version", env=env).out == "foundry 2.0\n"
    assert world.foundry("status", env=env).out == "No active workflows.\n"
    assert "yearly" in world.foundry("sentinel", "list", env=env).out
    paused = world.foundry("pacing", "show", env=env).out
    assert "Paused lanes: interactive, campaign, maintenance" in paused
    assert world.item(waiting)["reason"] == "lane paused"

    world.foundry("pacing", "resume", "--lane", "all", env=env)
    assert "Paused lanes: none" in world.foundry("pacing", "show", env=env).out
    assert world.finished(waiting)["landed_commit"] == repo.tip()
    assert world.foundry("queue", env=env).out.count("landed on main") == 2


def test_an_upgrade_with_an_agent_in_mid_run(world, repo, installation):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    old = world.engine(installation("1.0"))
    item_id = world.submit()
    barrier.wait()
    [version] = world.query("PRAGMA user_version")

    env = installation("2.0")
    old.terminate()
    assert old.wait() == 0
    new = world.engine(env)
    barrier.open()

    assert world.finished(item_id)["landed_commit"] == repo.tip()
    assert world.calls() == ["execution", "review"]
    assert world.query("PRAGMA user_version") == [version + 1]
    assert holder(world.home.engine_lock) == new.pid
    assert "written by a newer Foundry" in world.foundry("queue", code=1).err
