"""Judging the front of each cohort comes to the same as judging every item."""

import json
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from engine.core.recording import record, root_envelope
from engine.formations.catalog import build_router
from engine.work import scheduler, transitions
from engine.work.cohorts import Cohorts, queued
from engine.work.conditions import Conditions
from engine.work.pacing import Start, Stranded, Waits, judge, plan
from stores import events, times
from stores.events import Payload
from stores.store import open_store
from stores.work import items, pauses
from stores.work.items import Kind, Lane, Section, State
from stores.work.merge_queue import QueueEntry
from tests.foundry_tui.support_ledger import work_item

PROJECTS = {
    "api": {"repo": "acme/mono", "parallel": 3},
    "web": {"repo": "acme/mono"},
    "cli": {"repo": "acme/cli", "parallel": 2},
    "docs": {"repo": "acme/docs"},
}


class Job(Payload):
    EVENT = "job"


@pytest.fixture
def conditions(store, tmp_path):
    store.home.create()
    usual = {"path": str(tmp_path), "branch": "main", "stack": "python", "agent": "claude"}
    projects = [{"name": name, **usual, **it} for name, it in PROJECTS.items()]
    store.home.registry.write_text(json.dumps({"version": 2, "projects": projects}))
    assert store.registry.read().at_once["api"] == 3
    return Conditions.of(store)


def submit(tx, name, project, **fields):
    root = record(tx, Job(), root_envelope(project))
    item = work_item(name, State.QUEUED, project=project)
    items.save(tx, item.but(root_event_id=root.id, **fields))


def everything(tx):
    return [item for section in Section for item in items.in_section(tx, section)]


def by_judging_everything(tx, conditions):
    """What would start, in order, and how each item would then stand. It changes nothing."""
    tx.execute("SAVEPOINT reference")
    started, verdicts = [], None
    while verdicts is None or not all(isinstance(it, Waits) for _, it in verdicts):
        situation = scheduler.read_situation(tx, queued(tx), conditions)
        verdicts = plan(queued(tx), situation)
        for item, verdict in verdicts:
            if isinstance(verdict, Start):
                started.append(item.id)
                items.save(tx, transitions.start(item, situation.now).but(**vars(verdict)))
            elif isinstance(verdict, Stranded):
                items.save(tx, transitions.strand(item, verdict.reason, situation.now))
            else:
                items.save(tx, item.but(reason=verdict.reason))
    found = started, standing(tx)
    tx.execute("ROLLBACK TO reference")
    return found


def standing(tx):
    return {it.id: (it.state, it.reason, it.reserved_projects) for it in everything(tx)}


def meddle(tx, chance):
    known = sorted(everything(tx), key=lambda it: it.objective)
    for number in range(len(known), len(known) + chance.choice([0, 0, 1, 2, 6])):
        unusual = [
            {"lane": Lane.MAINTENANCE},
            {"kind": Kind.RELEASE},
            {"campaign": "adopt"},
            {"not_before": times.now() + timedelta(hours=1)},
            {"reserved_projects": ("cli",), "reservation_if_free": chance.random() < 0.5},
            *({"depends_on": (it.id,)} for it in known[-2:]),
        ]
        fields = chance.choice(unusual) if chance.random() < 0.4 else {}
        for twin in "ab"[: chance.choice([1, 2])]:
            submit(tx, f"{number:03}{twin}", chance.choice(["api", *PROJECTS]), **fields)
    for item in known:
        if item.state is State.RUNNING and chance.random() < 0.5:
            ending = chance.choice([State.LANDED, State.LANDED, State.FAILED])
            merging = {"merge_queue": QueueEntry(turn=1)}
            change = chance.choice([merging, *[{"state": ending, "execution_completed": True}] * 3])
        elif item.state.section is Section.QUEUED and chance.random() < 0.1:
            states = ({"state": it} for it in (State.HELD, State.QUEUED, State.CANCELLED))
            change = chance.choice([*states, {"moved_up_to": 1.0}, {"reason": "out of date"}])
        else:
            continue
        items.save(tx, item.but(**change))
    lane = chance.choice(list(Lane))
    tx.execute("DELETE FROM paused_lanes")
    if chance.random() < 0.3:
        tx.execute("INSERT INTO paused_lanes VALUES (?)", (lane,))
        assert lane in pauses.paused(tx)


@pytest.mark.parametrize("seed", range(5))
async def test_starts_and_reasons_are_those_of_judging_everything(
    store, conditions, monkeypatch, seed
):
    chance, cohorts, router = random.Random(seed), Cohorts(), build_router(store, [])
    real_now, ahead = times.now, timedelta()
    monkeypatch.setattr(times, "now", lambda: real_now() + ahead)

    def take_turn(tx):
        pacing = conditions.pacing.but(max_running=chance.choice([1, 3, 3, 6]))
        settings = replace(conditions, pacing=pacing, unreadable=chance.choice([*[None] * 7, "no"]))
        expected, seq = by_judging_everything(tx, settings), events.last_seq(tx)
        scheduler.schedule(tx, router, settings, (), cohorts)
        starts = events.of_types_after(tx, ["work_item_started"], seq)
        assert ([it.filing.item_id for it in starts], standing(tx)) == expected
        return len(starts)

    started = 0
    async with open_store(store.home) as another:
        for _ in range(25):
            await another.db.transaction(lambda tx: meddle(tx, chance))
            ahead += timedelta(minutes=25)
            started += await store.db.transaction(take_turn)
    assert started > 5


async def test_a_turn_judges_no_more_for_a_longer_queue(store, conditions, monkeypatch):
    cohorts, router, judged = Cohorts(), build_router(store, []), []
    monkeypatch.setattr("engine.work.pacing.judge", lambda *it: judged.append(it) or judge(*it))

    def judged_after_adding(tx, numbers):
        for number in numbers:
            submit(tx, f"Job {number}", "docs")
        judged.clear()
        scheduler.schedule(tx, router, conditions, (), cohorts)
        return len(judged)

    await store.db.transaction(lambda tx: judged_after_adding(tx, range(2)))
    assert await store.db.transaction(lambda tx: judged_after_adding(tx, range(2, 50))) == 1
    [running], waiting = await store.db.read(lambda tx: (items.occupying(tx), queued(tx)))
    assert [it.reason for it in waiting] == [f"repository busy: {running.id}"] * 49
