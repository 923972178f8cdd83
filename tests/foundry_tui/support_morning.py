"""One fixed morning, the same on every machine and day."""

import json
import socket
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stores import marks, times
from stores.dispatch.steps import StepState
from stores.work import runs
from stores.work.items import State
from stores.work.runs import GateResult, Run
from stores.work.sessions import Usage
from tests.foundry_tui.support_ledger import add_session, file, says, uses, work_item
from tests.support.repo import CHARTER, Repo, gates_file

NOW = datetime(2027, 3, 9, 8, 40, tzinfo=UTC)
OK, FAILED, RUNNING = StepState.OK, StepState.FAILED, StepState.RUNNING
GATES = [
    {"name": "lint", "command": "ruff check .", "required": True},
    {"name": "test", "command": "pytest -q", "required": True},
]
IMPORTER = """\
def read_records(text):
    records = []
    for line in text.splitlines():
        if not line:
            break
        number, weight = line.split(",")
        records.append((number, int(weight)))
    return records
"""
FAILURE = """\
..F.
    def test_spaces():
>       assert len(read_records("A,1\\n  \\nB,2")) == 2
E       ValueError: not enough values to unpack (expected 2, got 1)

1 failed, 3 passed in 0.21s
"""
TALK = [
    says("I'll start with how the status line is built, then find where the reason is kept."),
    uses("Grep", "status.py:2\nviews/parcel.py:41\ntests/test_status.py:9", pattern="Delayed"),
    uses("Read", "def describe(delivery):\n    ...\n", file_path="status.py"),
    says(
        "`describe` drops `delivery['reason']`. Carriers can leave it out, so it needs a fallback."
    ),
    uses("Edit", "The file status.py has been updated.", file_path="status.py"),
    uses("Bash", "FAILED test_no_reason - KeyError\n1 failed", True, command="pytest -q"),
    says("One case still indexes the key directly. Fixing that."),
]


def freeze(monkeypatch):
    monkeypatch.setattr(times, "now", lambda: NOW)
    monkeypatch.setattr(socket, "gethostname", lambda: "workshop")
    monkeypatch.setenv("TZ", "UTC")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", NOW.isoformat())
    monkeypatch.delenv("COLORFGBG", raising=False)
    monkeypatch.chdir(Path.home())
    time.tzset()


async def set_up_morning(store):
    repos = _repositories(store)
    parcel = repos["parcel-cli"]
    parcel.git("config", "user.name", "Owner")
    base = parcel.tip()
    parcel.git("switch", "--create", "foundry-task/skip-empty")
    test = 'def test_empty():\n    assert len(read_records("A,1\\n\\nB,2")) == 2\n'
    work = parcel.commit(
        {"importer.py": IMPORTER.replace("break", "continue"), "test_empty.py": test}
    )
    parcel.git("switch", "main")
    repos["portal"].commit({"notes.txt": "Not pushed yet.\n"})
    (log := store.home.root / "gate.stdout.log").write_text(FAILURE)
    lint = GateResult(
        **GATES[0], passed=True, output="All checks passed!", exit_code=0, duration_ms=420
    )
    green = GateResult(**GATES[1], passed=True, output="12 passed", exit_code=0, duration_ms=8300)
    red = green.but(passed=False, output=FAILURE, exit_code=1, logs=(str(log),))

    def run(item, review, *gates):
        project = store.registry.read().get(item.project)
        where = {"base": base, "start": base, "commit": work, "branch": "", "worktree": log.parent}
        return Run(item_id=item.id, project=project, gates=gates, review=review, **where)

    def write(tx):
        marks.put(tx, "last_visit", (NOW - timedelta(hours=12)).timestamp())
        for item in _the_rest():
            file(tx, item)
        asks, defect = file(tx, _question()), file(tx, *_defect())
        runs.save(
            tx, run(asks, "JSON loads correctly, but users have only 1.x files.", lint, green)
        )
        runs.save(tx, run(defect, "Empty lines are skipped. Whitespace is not.", lint, red))
        running = work_item(
            "Show the reason for a delay", State.RUNNING, project="portal", minutes_ago=4
        )
        prepared = ("Prepare Worktree", OK, 2, "ready", {})
        return defect, file(
            tx, running, prepared, ("Execute", RUNNING, 0, "execution by claude", {})
        )

    defect, running = await store.db.transaction(write)
    spent = {"status": "ok", "usage": Usage(output_tokens=48_200, cost_usd=0.84)}
    await add_session(
        store, defect, [], ended_at=defect.started_at + timedelta(seconds=205), **spent
    )
    await add_session(store, running, TALK, model="sonnet")


def _repositories(store):
    files = {"README.md": CHARTER, "importer.py": IMPORTER}
    gated = {"config-kit": False, "parcel-cli": True, "portal": True}
    repos = {
        name: Repo.create(
            Path.home() / "code" / name, files | (gates_file(*GATES) if gates else {})
        )
        for name, gates in gated.items()
    }
    entries = [{"name": name, "path": str(it.path), "branch": "main"} for name, it in repos.items()]
    store.home.create()
    store.home.registry.write_text(json.dumps({"version": 2, "projects": entries}))
    return repos


def _question():
    return work_item(
        "Read settings from JSON",
        State.NEEDS_DECISION,
        project="config-kit",
        minutes_ago=430,
        reason="Must the 1.x format stay readable?",
        verdict="blocked_on_decision",
        options=("Keep it for one more release", "Drop it and print how to migrate"),
        preservation_ref="foundry-task/read-settings",
    )


def _defect():
    diagnosis = "A line of only spaces still stops the import."
    item = work_item(
        "Skip empty import records",
        State.PRESERVED,
        project="parcel-cli",
        minutes_ago=125,
        reason=diagnosis,
        verdict="defect",
        preservation_ref="foundry-task/skip-empty",
    )
    review = "Empty lines are skipped and tested. Whitespace reaches the split, and raises."
    reviewed = {"verdict": "defect", "diagnosis": diagnosis, "review": review}
    return (
        item,
        ("Prepare Worktree", OK, 3, "ready", {"task_run_started": {}}),
        ("Execute", OK, 205, "changed 2 files", {"execution_completed": {"success": True}}),
        ("Verify Gates", FAILED, 42, "1 of 2 passed", {"gates_verified": {"failed": ["test"]}}),
        ("Review Task", OK, 96, f"defect: {diagnosis}", {"task_reviewed": reviewed}),
        ("Finalize Task", OK, 1, "preserved", {}),
    )


def _the_rest():
    def landed(objective, project, minutes_ago, pushed):
        outcome = {"landed_commit": "3f9c2ab81d07", "pushed": pushed, "verdict": "complete"}
        where = {"project": project, "minutes_ago": minutes_ago, "reason": "landed on main"}
        return work_item(objective, State.LANDED, **where, **outcome)

    portal = {"project": "portal", "minutes_ago": 3}
    return [
        work_item("Add --quiet", State.QUEUED, reason="repository busy: wi_0123abcd", **portal),
        work_item("Redo the logo", State.HELD, reason="held by operator", **portal),
        landed("Publish the reason code", "portal", 200, True),
        landed("Name the line in errors", "parcel-cli", 310, False),
        landed("Allow comments in settings", "config-kit", 1500, True),
        work_item("Try YAML", State.CANCELLED, project="config-kit", minutes_ago=3000),
    ]
