"""What a restore accepts, what it refuses, and what it does with what is in its way."""

import io
import json
import os
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from engine.control.recovery.backup import back_up
from engine.control.recovery.restore import restore
from engine.control.work.tasks import NewTask, submit_task
from engine.formations.catalog import FORMATIONS, build_router
from engine.hosting.sentinel_timer import SentinelTimer
from stores import migrations
from stores.disk.event_log import EventLog
from stores.errors import FoundryError, Refused
from stores.home import Home
from stores.recovery import copies
from stores.store import open_store
from stores.work import items
from stores.work.items import Section
from tests.homes import keeping
from tests.support.recovery import contents, lose, lose_with_its_copies, snapshot


def submit(store):
    return submit_task(store, NewTask("app", "Add a file"))


@pytest.fixture
async def file(world, repo, store):
    await submit(store)
    return (await back_up(store, world.root / "home.tar.gz")).file


def repacked(file, without="", **extra):
    """With one more member, given by the fields of its header."""
    whole = io.BytesIO()
    with tarfile.open(file) as old, tarfile.open("", "w:gz", whole) as new:
        for member in (it for it in old if it.name != without):
            new.addfile(member, old.extractfile(member))
        if extra:
            member = tarfile.TarInfo()
            for name, value in extra.items():
                setattr(member, name, value)
            new.addfile(member, io.BytesIO())
    return whole.getvalue()


def other_database(folder, script):
    with closing(sqlite3.connect(path := folder / "other.db")) as connection:
        connection.executescript(script)
    return path.read_bytes()


async def test_a_bad_file_is_refused_and_changes_nothing(world, store, home, file):
    good, bad = file.read_bytes(), world.root / "bad"
    await store.db.close()
    whole = home.database.read_bytes()
    cases = [
        (b"", "neither a Foundry backup"),
        (b"some notes", "neither a Foundry backup"),
        (repacked(file, without="foundry-backup.json"), "neither a Foundry backup"),
        (good[: len(good) // 2], "damaged or cut short"),
        (good[:-3], "damaged or cut short"),
        (good[:-8] + bytes(8), "damaged or cut short"),
        (repacked(file, without="foundry.db"), "holds no database"),
        (repacked(file, without="foundry.db", name="foundry.db"), "not Foundry's"),
        (repacked(file, name="../escaped.json"), "which no backup does"),
        (repacked(file, name="evidence/../../escaped"), "which no backup does"),
        (repacked(file, name=str(world.root / "escaped")), "which no backup does"),
        (repacked(file, name="foundry.db-wal"), "which no backup does"),
        (repacked(file, name="evidence/x", type=tarfile.SYMTYPE, linkname=".."), "no backup does"),
        (whole[: len(whole) // 2], "is damaged"),
        (whole[:60] + (migrations.LATEST + 1).to_bytes(4) + whole[64:], "newer Foundry"),
        (other_database(world.root, "CREATE TABLE t (x); PRAGMA user_version=1"), "not Foundry's"),
    ]
    os.truncate(home.database, 0)
    before = snapshot(home.root)
    for content, said in cases:
        bad.write_bytes(content)
        with pytest.raises(FoundryError, match=said):
            await restore(store, bad)
        assert snapshot(home.root) == before
    assert not [*world.root.rglob("escaped*"), *home.root.parent.rglob("escaped*")]


async def test_what_a_backup_and_a_restore_leave_alone(world, store, home, file, monkeypatch):
    assert file.stat().st_mode & 0o777 == 0o600
    await back_up(store, file)
    for taken in (home.registry, home.database, home.root / "foundry.db-journal"):
        with pytest.raises(Refused, match="not a Foundry backup"):
            await back_up(store, taken)
    for attempt in (restore(store, file), restore(store), restore(store, afresh=True)):
        with pytest.raises(Refused, match="sound and holds work"):
            await attempt
    monkeypatch.setenv("FOUNDRY_WORK_ITEM", world.query("SELECT id FROM items")[0])
    with pytest.raises(Refused, match="own agents"):
        await back_up(store, file)
    lose(home)
    with pytest.raises(Refused, match="own agents"):
        await restore(store, file)


async def test_the_damaged_files_are_set_aside_and_newer_settings_stay(world, store, home, file):
    await submit(store)
    world.register("app", repairs=2)
    home.agents.unlink()
    expected, wal = contents(home.database), (home.root / "foundry.db-wal").read_bytes()
    await store.db.close()
    home.database.write_bytes(b"ruined" * 100)
    assert await store.db.loss()
    (home.root / "foundry.db-wal").write_bytes(wal)

    done = await restore(store, file)

    assert (done.items, done.replayed, done.caught_up) == (2, 1, None)
    assert contents(home.database) == expected
    assert (done.set_aside / "foundry.db").read_bytes() == b"ruined" * 100
    assert (done.set_aside / "foundry.db-wal").read_bytes() == wal
    assert store.registry.read().get("app").repairs == 2
    assert "scripted" in home.agents.read_text()


async def test_a_later_copy_bridges_a_log_that_no_longer_reaches_the_backup(store, home, file):
    await submit(store)
    await store.db.read(lambda tx: copies.take_todays(home, tx))
    shutil.rmtree(home.redo_log)
    await submit(store)
    expected = contents(home.database)
    lose(home)
    assert (await restore(store, file)).source == copies.todays(home)
    assert contents(home.database) == expected


async def test_the_copy_from_before_a_migration_is_rolled_forward(world, store, home):
    keeping.restore(Path(keeping.__file__).with_name("format-1"), world)
    await submit(store)
    expected = contents(home.database)
    lose(home)
    done = await restore(store, home.root / "foundry-format-1.db")
    assert (done.replayed, contents(home.database)) == (1, expected)


async def test_another_homes_backup_needs_a_fresh_start_first(world, store, home, file):
    async with open_store(Home(world.root / "other")) as other:
        other.home.create()
        for name in ("registry.json", "agents.json"):
            shutil.copy(home.root / name, other.home.root)
        await submit(other)
        await EventLog(other).export()
        lose(other.home)
        with pytest.raises(Refused, match="is of another home"):
            await restore(other, file)

        assert (await restore(other, afresh=True)).items == 0
        lose(other.home)
        assert (await restore(other)).items == 0

        other.home.registry.write_text(json.dumps({"projects": []}))
        done = await restore(other, file)
        assert (done.items, other.home.registry.read_text()) == (1, home.registry.read_text())
        assert json.loads((done.set_aside / "registry.json").read_text()) == {"projects": []}


@pytest.mark.parametrize("losing", [lose, lose_with_its_copies])
async def test_a_sentinel_does_not_fire_twice(world, store, home, clock, losing):
    async def look(moment):
        clock.set(f"2027-01-{moment}:00Z")
        await SentinelTimer(store, build_router(store, FORMATIONS)).fire_due()
        return len(world.events("greeting_requested"))

    world.without_sentinels()
    tick = {
        "name": "tick",
        "schedule": {"cron": "0 * * * *"},
        "emit": {"event_type": "greeting_requested", "project": "system"},
    }
    home.sentinels.write_text(
        json.dumps(json.loads(home.sentinels.read_text()) | {"sentinels": [tick]})
    )
    await look("05T08:30")
    file = (await back_up(store, world.root / "home.tar.gz")).file
    assert await look("05T09:01") == 1
    await EventLog(store).export()
    losing(home)
    await restore(store, file)
    assert await look("05T09:03") == 1
    assert not world.events("sentinel_skipped")


async def test_an_item_is_held_when_git_cannot_vouch_that_it_has_not_run(world, repo, store, file):
    async def restored_into(name):
        async with open_store(Home(world.root / name)) as new:
            await restore(new, file)
            [item] = await new.db.read(lambda tx: items.in_section(tx, Section.QUEUED))
        return item

    assert (await restored_into("untouched")).state == "queued"
    repo.commit({"a": "b"}, "Add a file\n\nFoundry-Work-Item: wi_of_a_follow_up")
    assert "has its subject" in (await restored_into("followed-up")).reason
    repo.path.rename(world.root / "moved")
    item = await restored_into("without-it")
    assert (item.state, "could not tell" in item.reason) == ("held", True)


@pytest.mark.parametrize("into", ["its own home", "an empty home"])
async def test_a_kill_leaves_nothing_half_done(world, store, home, file, into):
    log, fatal = world.root / "points", world.root / "fatal"
    env = {"FOUNDRY_CRASH_LOG": str(log), "FOUNDRY_CRASH_AT": str(fatal)}
    if into == "its own home":
        fatal.write_text("Backup/database copied #1")
        earlier = file.read_bytes()
        world.foundry("backup", file, env=env, code=-9)
        assert file.read_bytes() == earlier
        await store.db.close()
        home.database.write_bytes(b"ruined" * 100)
    else:
        home = Home(world.root / "new")
    async with open_store(home) as there:
        for point in ("files in place", "set aside", "database in place"):
            fatal.write_text(f"Restore/{point} #1")
            world.foundry("restore", file, env=env | {"FOUNDRY_HOME": str(home.root)}, code=-9)
            assert await there.db.loss()
        assert (await restore(there, file)).items == 1
        assert there.registry.read().get("app")
    assert not (home.root / "staging").exists()
    ruined = b"ruined" * 100 in snapshot(home.set_aside).values()
    assert ruined == (into == "its own home")
