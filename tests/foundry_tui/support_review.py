"""A change that is worth reviewing, with a reviewer's findings in it."""

import json
from pathlib import Path

from stores.dispatch.steps import StepState
from stores.work import runs
from stores.work.items import State
from stores.work.runs import Run
from tests.foundry_tui.support_ledger import file, work_item
from tests.foundry_tui.support_morning import IMPORTER
from tests.support.repo import CHARTER, Repo

BEFORE = f'''\
"""Reading a carrier's export."""

from parcels.errors import BadRecord


{IMPORTER}

def total_weight(records):
    return sum(weight for _, weight in records)


def describe(records):
    return f"{{len(records)}} parcels"
'''
AFTER = (
    BEFORE.replace("for line in text.splitlines()", "for row, line in enumerate(text.splitlines())")
    .replace("    break", "    continue")
    .replace(
        '        number, weight = line.split(",")\n',
        '        if "," not in line:\n'
        '            raise BadRecord(f"line {row}: no weight")\n'
        '        number, weight = line.split(",", 1)\n',
    )
)
TEST = """\
from parcels.importer import read_records


def test_an_empty_line_is_skipped():
    assert len(read_records("A,1\\n\\nB,2")) == 2
"""
CHANGE = {"parcels/importer.py": AFTER, "tests/test_importer.py": TEST}
REVIEWED = {
    "verdict": "defect",
    "diagnosis": "importer.py:12 counts lines from 0, so every error names the line before.",
    "review": "Empty lines are skipped.",
    "findings": [{"file": "parcels/importer.py", "line": 9, "text": "A line of spaces gets past."}],
}


async def set_up_review(store, before=None, change=CHANGE):
    """Returns the item and its repository, whose branch `work` holds the change."""
    files = {"README.md": CHARTER, "parcels/importer.py": BEFORE} | (before or {})
    repo = Repo.create(Path.home() / "code" / "parcel-cli", files)
    store.home.create()
    entry = {"name": "parcel-cli", "path": str(repo.path), "branch": "main", "agent": "scripted"}
    store.home.registry.write_text(json.dumps({"version": 2, "projects": [entry]}))
    store.home.agents.write_text('{"version": 1, "providers": {"scripted": {"command": ["true"]}}}')
    base = repo.tip()
    commit = add_to_work(repo, change, "--create")
    item = work_item(
        "Skip empty records, and name the line in errors",
        State.PRESERVED,
        project="parcel-cli",
        minutes_ago=25,
        reason=REVIEWED["diagnosis"],
        verdict="defect",
        preservation_ref="work",
    )
    where = {"base": base, "commit": commit, "branch": "work", "worktree": store.home.root / "gone"}
    run = Run(item_id=item.id, project=store.registry.read().get("parcel-cli"), **where)
    said = REVIEWED | {"commit": commit}
    reviewed = ("Review Task", StepState.OK, 60, "defect", {"task_reviewed": said})
    item, _ = await store.db.transaction(lambda tx: (file(tx, item, reviewed), runs.save(tx, run)))
    return item, repo


def add_to_work(repo, files, *options):
    repo.git("switch", *options, "work")
    commit = repo.commit(files)
    repo.git("switch", "main")
    return commit
