"""A morning on which most work has a history."""

import json
from datetime import timedelta
from pathlib import Path

from stores.work import runs, sessions
from stores.work.change_policy import Cause, ChangePolicy
from stores.work.items import State
from stores.work.runs import Repair, Run
from stores.work.sessions import AgentSession, Basis, Cost, Usage
from tests.foundry_tui.support_ledger import file, work_item
from tests.foundry_tui.support_morning import IMPORTER
from tests.support.repo import Repo

NOTE = "Strip each line first; some exports pad with tabs."
DIAGNOSIS = "A line of only spaces still stops the import."


async def set_up_pieces(store):
    repo = Repo.create(Path.home() / "code" / "parcel-cli", {"importer.py": IMPORTER})
    store.home.create()
    entry = {"name": "parcel-cli", "path": str(repo.path), "branch": "main", "agent": "scripted"}
    store.home.registry.write_text(json.dumps({"version": 2, "projects": [entry]}))
    project, base = store.registry.read().get("parcel-cli"), repo.tip()

    def tried(branch, word):
        repo.git("switch", "--force-create", branch, base)
        commit = repo.commit({"importer.py": IMPORTER.replace("break", word)})
        repo.git("switch", "main")
        return commit

    commits = [
        tried("skip", "pass"),
        tried("skip", "continue"),
        tried("again", "continue  # blank"),
    ]

    def run(item, *repairs, **facts):
        at = item.started_at + timedelta(minutes=1)
        return Run(
            item_id=item.id,
            project=project,
            policy=ChangePolicy(workflow="task", repairs=2),
            base=base,
            branch="",
            worktree=store.home.root / "gone",
            retries=len(repairs),
            repairs=tuple(Repair(cause=cause, summary=said, at=at) for cause, said in repairs),
            **facts,
        )

    def paid(item, minute, usd):
        began = item.started_at + timedelta(minutes=minute)
        return AgentSession(
            provider="claude",
            stream="claude",
            stage="execution",
            status="ok",
            id=f"{item.id}-{minute}",
            item_id=item.id,
            project=item.project,
            transcript=store.home.root / "removed",
            started_at=began,
            ended_at=began + timedelta(seconds=50),
            usage=Usage(cost_usd=usd),
            cost=Cost(provider_usd=usd, basis=Basis.PROVIDER_REPORTED),
        )

    def write(tx):
        red = (Cause.GATES, "required gate failed: test")
        first, second = _piece(
            tx,
            _item(
                "Skip empty import records",
                190,
                "It drops the last record.",
                "skip",
                verdict="defect",
            ),
            _item("Skip them again", 25, DIAGNOSIS, "again", verdict="defect"),
            "resume",
            NOTE,
        )
        runs.save(tx, run(first, red, commit=commits[1], attempt_commits={1: commits[0]}))
        runs.save(tx, run(second, commit=commits[2], review="Tabs are handled. Spaces are not."))
        for session in (paid(first, 0, 0.84), paid(first, 2, 0.21), paid(second, 0, 0.37)):
            sessions.save(tx, session)
        ready = {"branch": "skip", "land_blocked": "awaiting_owner"}
        conflict = {"state": State.FAILED, "land_blocked": "continuation_conflict"}
        _piece(
            tx,
            _item("Read weights in grams", 60, "checked, and yours to land", **ready),
            _item("Land the grams", 40, "It conflicts in importer.py.", **conflict),
            "land",
        )
        file(tx, _item("Add --quiet", 70, "checked, and yours to land", **ready))
        file(
            tx, _item("Log each carrier", 80, "origin is down", "skip", land_blocked="push_failed")
        )
        landed = {"state": State.LANDED, "landed_commit": base, "pushed": True}
        _piece(
            tx,
            _item("Round weights up", 900, "landed on main", **landed),
            _item('Revert "Round weights up"', 300, "landed on main", **landed),
            "revert",
            "Customers were overcharged.",
        )
        repairing = file(tx, _item("Name the line in errors", 4, "running", state=State.RUNNING))
        runs.save(tx, run(repairing, red))

    await store.db.transaction(write)


def _item(objective, minutes_ago, reason, branch=None, state=State.PRESERVED, **outcome):
    where = {"project": "parcel-cli", "minutes_ago": minutes_ago, "reason": reason}
    return work_item(objective, state, **where, preservation_ref=branch, **outcome)


def _piece(tx, first, second, command, note=None):
    link = {"reverts" if command == "revert" else "resumes": first.id}
    second = second.but(origin=f"foundry queue {command} (host workshop)", note=note, **link)
    return file(tx, first.but(followed_by=second.id)), file(tx, second)
