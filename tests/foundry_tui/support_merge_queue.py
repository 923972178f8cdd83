"""One busy repository: four changes in its merge queue, one fallen out and one being written."""

import json
from pathlib import Path

from stores import events
from stores.dispatch.steps import StepState
from stores.events import Envelope, Filing
from stores.work import runs
from stores.work.items import State
from stores.work.merge_queue import EntryState, QueueEntry
from stores.work.runs import Run
from tests.foundry_tui.support_ledger import file, work_item
from tests.support.repo import CHARTER, Repo

PROJECT = "parcel-cli"
CONFLICT = "trunk_moved_conflict: rebasing onto trunk conflicts in errors.py"
# Each change, the file that it touches, its state, and the entry that it is built on.
IN_LINE = [
    ("Add --quiet", "cli.py", EntryState.GATING, None),
    ("Skip empty records", "importer.py", EntryState.FAILED, 0),
    ("Print a summary", "cli.py", EntryState.GATING, 0),
    ("Document exit codes", "README.md", EntryState.PASSED, 2),
]


async def set_up_merge_queue(store, folder=None):
    folder = folder or Path.home()
    repo = Repo.create(folder / "code" / PROJECT, {"README.md": CHARTER})
    entry = {"name": PROJECT, "path": str(repo.path), "branch": "main", "parallel": 3}
    store.home.create()
    store.home.registry.write_text(json.dumps({"version": 2, "projects": [entry]}))
    store.home.pacing.write_text('{"max_running": 3}')
    base, commits, worktree = repo.tip(), [], folder / "worktree"
    for objective, path, *_ in IN_LINE:
        repo.git("switch", "--detach", base)
        commits.append(repo.commit({path: objective}))
    repo.git("worktree", "add", "--detach", worktree, base)
    (worktree / "importer.py").write_text("An agent is writing this.\n")
    where = {"project": store.registry.read().get(PROJECT), "branch": "", "worktree": worktree}

    def running(tx, objective, minutes_ago, activity, commit=None, queued=None):
        item = work_item(objective, State.RUNNING, project=PROJECT, minutes_ago=minutes_ago)
        file(tx, item.but(merge_queue=queued), ("Step", StepState.RUNNING, 0, activity, {}))
        runs.save(tx, Run(item_id=item.id, base=base, start=base, commit=commit, **where))

    def write(tx):
        for turn, (objective, _, state, on) in enumerate(IN_LINE):
            queued = QueueEntry(
                turn=turn,
                state=state,
                parent=base if on is None else commits[on],
                on_trunk=on is None,
                candidate=commits[turn],
                fault="it fails test" if state is EntryState.FAILED else None,
            )
            running(tx, objective, 9 + turn, "gates 2/2: test", commits[turn], queued)
        running(tx, "Read gzipped files", 3, "execution by claude")
        kept = {"preservation_ref": "foundry-task/name-the-line", "reason": CONFLICT}
        fallen = work_item(
            "Name the line in errors",
            State.PRESERVED,
            project=PROJECT,
            minutes_ago=2,
            land_blocked="trunk_moved_conflict",
            **kept,
        )
        left, filing = {"success": False, "reason": CONFLICT}, Filing(item_id=file(tx, fallen).id)
        events.append(tx, "merge_queue_left", left, Envelope(project=PROJECT), filing)

    await store.db.transaction(write)
