"""Foundry beside its peers and floors: `make bench`, or name some of MEASURES to run only those."""

import asyncio
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from engine.change.worktree.trash import LARGE, Trash
from engine.control.activity import emit
from engine.control.work import tasks
from engine.formations.catalog import build_router
from engine.formations.hooks import WORK_HOOKS
from engine.work import scheduler
from engine.work.cohorts import Cohorts
from engine.work.conditions import Conditions
from foundry_tui.cli import COLLECT_AFTER
from stores.store import open_store
from stores.work import items
from stores.work.items import State
from tests.benchmarks.harness import (
    heading,
    machine,
    ms,
    p95,
    paired,
    row,
    row_at_most,
    seconds_to,
    seconds_to_run,
    throwaway_world,
)
from tests.benchmarks.history import past, write_history
from tests.foundry_tui.support_ledger import work_item
from tests.foundry_tui.support_terminal import Terminal
from tests.support.engine import run_until_idle
from tests.support.iteration import SUMMARY
from tests.support.repo import GATE
from tests.support.waiting import eventually
from tests.support.world import FOUNDRY, WRITES_A_FILE

PEERS = Path(__file__).with_name("peers")
PEERS_PYTHON = Path(__file__).parents[2] / ".bench/bin/python"
WARM_UP, STEPS = 20, 1000
BY_HAND = """
git fetch -q origin && git worktree add -q -b by-hand ../by-hand origin/main
cd ../by-hand && date +%N > by-hand.txt && git add -A
git -c user.name=Owner -c user.email=owner@example.com commit -qm "Add a file"
cd - && git push -q origin by-hand:main && git merge -q --ff-only by-hand
git worktree remove ../by-hand && git branch -qd by-hand
"""


def durable_steps():
    def rate(python, script):
        with tempfile.TemporaryDirectory() as folder:
            command = [python, PEERS / script, f"{folder}/state", str(WARM_UP), str(STEPS)]
            return STEPS / float(subprocess.check_output(command))

    ours = partial(rate, sys.executable, "foundry_steps.py")
    with throwaway_world():
        for name in ("DBOS", "LangGraph"):
            rates = paired(ours, partial(rate, PEERS_PYTHON, f"{name.lower()}_steps.py"), runs=7)
            result = f"{rates.ratio:.2f}x ({rates.ours:,.0f} a second against {rates.theirs:,.0f})"
            row(f"Durable no-op steps, against {name}", result, "at least 2x", rates.ratio >= 2)


def one_task(size=1000, runs=15, most=2):
    files = {f"src/{n // 50}/{n}.txt": f"{n:07}\n" * 256 for n in range(size)}
    with throwaway_world() as world:
        repo, afterwards = world.project("app", files, push=True), []
        if size >= LARGE:  # As a clone would be. So many loose objects take a minute to delete.
            for each in (repo, repo.origin):
                each.git("repack", "-adq")

        def by_hand():
            script = seconds_to_run("sh", "-ec", BY_HAND, cwd=repo.path)
            return script + seconds_to_run(FOUNDRY, "queue")

        def task():
            """A large worktree is deleted after its task, and that must not slow the script."""
            seconds, began = seconds_to(world.task), time.perf_counter()
            while Trash(world.home).contents():
                time.sleep(0.05)
            afterwards.append(time.perf_counter() - began)
            return seconds

        world.engine()
        task()
        times = paired(task, by_hand, runs)
    measure = f"A task on {size:,} files, against its git commands and one command's start"
    row_at_most(measure, times, most)
    if size >= LARGE:
        row("Deleting its worktree, once it has ended", ms(statistics.median(afterwards)))


def large_task():
    one_task(30_000, runs=3, most=1.5)


def large_home():
    async def fill():
        async with open_store(world.home) as store:
            await store.db.transaction(write_history)

    def first_frame(text, *command):
        began = time.perf_counter()
        with Terminal(command=command) as terminal:
            while text.encode() not in terminal.received:
                assert terminal.read(30), f"{text} never came:\n{terminal.text()}"
            return time.perf_counter() - began

    with throwaway_world() as world:
        world.project("app")
        asyncio.run(fill())
        empty_home = os.environ | {"FOUNDRY_HOME": str(world.root / "empty")}
        seconds_to_run(FOUNDRY, "pacing", "resume", "--offline", env=empty_home)
        empty = partial(seconds_to_run, FOUNDRY, "queue", env=empty_home)
        imports = partial(seconds_to_run, sys.executable, "-c", "import pydantic, asyncio, sqlite3")
        full = partial(seconds_to_run, FOUNDRY, "queue")
        times = paired(empty, imports, runs=21)
        row_at_most("`foundry queue`, against importing pydantic, asyncio and sqlite3", times, 2)
        row_at_most("`foundry queue` at 100,000 items, against empty", paired(full, empty, 21), 1.2)
        ours = partial(first_frame, past(0).objective, FOUNDRY)
        bare = partial(first_frame, "First frame", sys.executable, PEERS / "bare_app.py")
        times = paired(ours, bare, runs=11)
        row_at_most("First frame at 100,000 items, against a bare Textual app", times, 1.5)


def submit_to_start():
    async def waits():
        async with open_store(world.home) as store:
            for _ in range(100):
                began = time.time()
                item = await tasks.submit_task(store, tasks.NewTask("app", "Add a file"))
                await asyncio.to_thread(world.finished, item.id)
                yield datetime.fromisoformat(world.item(item.id)["started_at"]).timestamp() - began

    async def collect():
        return [wait async for wait in waits()]

    with throwaway_world() as world:
        world.project("app")
        world.engine()
        wait = p95(asyncio.run(collect()))
    row("Submit to start, 100 tasks", f"{ms(wait)} at p95", "under 25 ms", wait < 0.025)


def scheduler_pass():
    async def one_pass(count):
        def wait_behind_two(tx):
            for n in range(count + 2):
                state = State.RUNNING if n < 2 else State.QUEUED
                items.save(tx, work_item(f"Job {n}", state, project=f"app-{n % 20}"))

        async with open_store(world.home) as store:
            router = build_router(store)
            conditions, cohorts = Conditions.of(store), Cohorts()

            def schedule(tx):
                scheduler.schedule(tx, router, conditions, WORK_HOOKS, cohorts)

            await store.db.transaction(lambda tx: tx.execute("DELETE FROM items"))
            await store.db.transaction(wait_behind_two)
            await store.db.transaction(schedule)  # The first one writes each item's reason.
            one_more = work_item("One more", State.QUEUED, project="app-0")
            await store.db.transaction(lambda tx: items.save(tx, one_more))
            return await store.db.transaction(partial(seconds_to, schedule))

    with throwaway_world() as world:
        for number in range(20):
            world.project(f"app-{number}", origin=False)
        times = paired(*(lambda n=n: asyncio.run(one_pass(n)) for n in (10_000, 1000)), runs=11)
    row_at_most("A scheduler turn with 10,000 waiting and one new, against 1,000", times, 2)


def nightly():
    async def night(world, count):
        async with open_store(world.home) as store:
            began = time.perf_counter()
            await emit.emit(store, "maintenance_cycle_started", "system", {})
            await run_until_idle(store)
            [written] = world.events("maintenance_summary_written")
            assert f"{count} improved" in written["payload"]["headline"], written
            return time.perf_counter() - began

    def over(count):
        with throwaway_world() as world:
            world.agent(summary=SUMMARY)
            for number in range(count):
                world.project(f"app-{number}", actions={"maintain": True})
            return asyncio.run(night(world, count))

    times = paired(partial(over, 200), partial(over, 20), runs=1)
    row_at_most("A night over 200 projects, against 20", times, 10)


def headless_engine():
    async def run_tasks(count):
        unfinished = "SELECT id FROM items WHERE section IN ('queued', 'running') LIMIT 1"

        async def all_done():
            return not world.query(unfinished)

        async with open_store(world.home) as store:
            for _ in range(count // 20):
                for number in range(20):
                    await tasks.submit_task(store, tasks.NewTask(f"app-{number % 2}", "Edit"))
                await eventually(all_done)
        return engine.memory_info().rss / 1e6

    with throwaway_world() as world:
        world.agent('echo "$FOUNDRY_WORK_ITEM" > edited.txt')
        for number in range(2):
            world.project(f"app-{number}")
        engine = psutil.Process(world.engine().pid)
        time.sleep(2)
        cpu, idle = engine.cpu_percent(interval=60), engine.memory_info().rss / 1e6
        result = f"{cpu:.1f}% CPU, {idle:.0f} MB"
        row("An idle headless engine", result, "under 1% and 80 MB", cpu < 1 and idle < 80)
        warm, last = asyncio.run(run_tasks(200)), asyncio.run(run_tasks(1800))
        assert world.query("SELECT count(*) FROM items WHERE state = 'landed'") == [2000]
        result = f"{warm:.0f} MB after 200, {last:.0f} MB after 2,000"
        row("Its memory across 2,000 tasks", result, "flat (within 10%)", last < 1.1 * warm)


def side_by_side():
    """The review answers at once. Each change is gated by itself, and again in the queue."""

    def seconds_at(parallel):
        with throwaway_world() as world:
            world.home.pacing.write_text('{"max_running": 8}')
            repo = world.project("app", gates=[GATE | {"command": "sleep 5"}], parallel=parallel)
            world.agent(f"sleep 10; {WRITES_A_FILE}")
            for _ in range(16):
                world.foundry("--offline", "task", "app", "Add a file", "--no-wait")
            seconds = seconds_to_run(FOUNDRY, "headless", "--until-idle")
            assert len(repo.subjects()) == 17
            return seconds

    times = paired(partial(seconds_at, 1), partial(seconds_at, 8), runs=1)
    result = f"{times.ratio:.2f}x as fast ({times.theirs:.1f} s against {times.ours:.1f} s)"
    measure = "16 tasks with a 10 s agent and a 5 s gate, at `parallel` 8 against 1"
    row(measure, result, "at least 5x", times.ratio >= 5)


MEASURES = {
    each.__name__: each
    for each in (
        *(durable_steps, one_task, large_task, large_home, submit_to_start),
        *(scheduler_pass, nightly, headless_engine, side_by_side),
    )
}

if __name__ == "__main__":
    gc.set_threshold(COLLECT_AFTER)  # Some measures run an engine here, rather than the command.
    heading()
    for name in sys.argv[1:] or MEASURES:
        MEASURES[name]()
    print(f"\n{machine()}.")
