"""Whatever a release stored opens, whole, in this version."""

import pytest

from stores import migrations
from tests.homes.keeping import KEPT, restore
from tests.support.engine import run_until_idle


def narrowed(now, then):
    """Without the keys that later versions have added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def test_the_current_format_is_among_them():
    assert f"format-{migrations.LATEST}" in [folder.name for folder in KEPT]


@pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)
async def test_it_reads_as_it_did_and_its_work_goes_on(world, store, folder):
    repo, printed = restore(folder, world)
    for command, then in printed.items():
        assert narrowed(world.foundry(*command.split(), "--json").json, then) == then, command

    ids = {item["objective"]: item["id"] for item in printed["queue"]["items"]}
    world.foundry("queue", "land", ids["Preserved"], "--offline")
    world.foundry("queue", "decide", ids["Asked"], "--decision", "Keep it", "--offline")
    await run_until_idle(store)

    assert {
        f"{ids[name]}.txt" for name in ("Landed", "Preserved", "Asked", "Queued")
    } <= repo.files()
    assert world.item(ids["Held"])["state"] == "held"
    assert len(world.events("greeting_delivered")) == 1
    assert "Review Task" in world.foundry("trace", ids["Landed"]).out


@pytest.mark.parametrize("folder", KEPT, ids=lambda folder: folder.name)
async def test_once_opened_it_has_the_schema_of_a_new_home(world, store, folder):
    """Fails if a released migration is edited, where another should have been added."""

    def schema(tx):
        return {tuple(row) for row in tx.execute("SELECT name, sql FROM sqlite_schema")}

    new = await store.db.read(schema)
    restore(folder, world)
    assert await store.db.read(schema) == new
