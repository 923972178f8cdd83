"""Homes that each released format made, kept as text: `python -m tests.homes.keeping` adds one.

Never edit or remake the folder of a format that has been released.
"""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from stores import migrations
from tests.benchmarks.harness import throwaway_world
from tests.support.campaigns import advance, definition
from tests.support.repo import Repo
from tests.support.world import DEFECT, QUESTION

KEPT = sorted(Path(__file__).parent.glob("format-*"))
_SETTINGS = ("registry.json", "agents.json", "pacing.json", "sentinels.json", "token-rates.json")
_READS = (
    ("queue",),
    ("campaign", "list"),
    ("campaign", "show", "adopt"),
    ("registry", "list"),
    ("pacing", "show"),
)


def restore(folder, world):
    """Returns what each reading command printed when the home was made."""

    def content(name):
        text = (folder / name).read_text()
        return text.replace("@HOME@", str(world.home.root)).replace("@WORLD@", str(world.root))

    for name in _SETTINGS:
        (world.home.root / name).write_text(content(name))
    with closing(sqlite3.connect(world.home.database)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.executescript(content("foundry.sql"))
    repo = Repo(world.root / "app")
    repo.path.mkdir()
    repo.git("init", "--initial-branch", "main", "--template=")
    history = (folder / "app.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input=history, check=True)
    repo.git("reset", "--hard")
    return repo, json.loads(content("printed.json"))


def _live_in(world):
    repo = world.project("app", origin=False)
    world.home.pacing.write_text('{"max_running": 2, "max_usd_per_item": 5}')
    world.task(objective="Landed")
    world.agent(review=DEFECT)
    world.task(objective="Preserved", code=3)
    world.agent(review=QUESTION, formation=advance("Ask about the format"))
    world.task(objective="Asked", code=3)
    (mission := world.root / "adopt.json").write_text(json.dumps(definition()))
    world.foundry("campaign", "add", mission)
    world.foundry("campaign", "advance", "adopt")
    world.quiet()
    world.foundry("queue", "hold", world.submit("--offline", objective="Held"), "--offline")
    world.submit("--offline", objective="Queued")
    world.foundry("emit", "greeting_requested", "--project", "hello", "--offline")
    return repo


def _dump(database):
    """Python's dump of a virtual table cannot be loaded. Making one makes its inner tables too."""
    virtual = "SELECT name, sql FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL%'"
    made = dict(database.execute(virtual))
    unloadable = ("PRAGMA writable_schema", "INSERT INTO sqlite_master")
    for name in made:
        unloadable += (f"CREATE TABLE '{name}_", f'INSERT INTO "{name}_')
    rest = [it for it in database.iterdump() if not it.startswith(unloadable)]
    return [*(f"{sql};" for sql in made.values()), *rest]


def _keep(world, repo, folder):
    def write(name, text):
        places = {str(world.home.root): "@HOME@", str(world.root): "@WORLD@"}
        for actual, stand_in in places.items():
            text = text.replace(actual, stand_in)
        for form in ("host {}", '"ref":"{}"', '"ref": "{}"', "operator:{}"):
            text = text.replace(form.format(socket.gethostname()), form.format("workshop"))
        assert not any(place in text for place in (scratch, sys.prefix)), name
        (folder / name).write_text(text)

    scratch = str(world.root.parent)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    items = [("queue", "show", id_) for id_ in world.query("SELECT id FROM items")]
    printed = {" ".join(it): world.foundry(*it, "--json").json for it in (*_READS, *items)}
    write("printed.json", json.dumps(printed) + "\n")
    for name in _SETTINGS:
        write(name, (world.home.root / name).read_text())
    with closing(sqlite3.connect(world.home.database)) as database:
        statements = [*_dump(database), f"PRAGMA user_version = {migrations.LATEST};\n"]
    write("foundry.sql", "\n".join(statements))
    write("app.fast-export", repo.git("fast-export", "--all") + "\n")


if __name__ == "__main__":
    with throwaway_world() as world:
        _keep(world, _live_in(world), Path(__file__).with_name(f"format-{migrations.LATEST}"))
