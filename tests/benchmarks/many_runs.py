"""One engine with 500 runs in flight, by SIMULATION: `make bench-runs`.

The engine, its database and its git are real, as is the control centre that is attached to it in a
pseudo-terminal. Nomad, the workers and the agents are a stand-in: see `stand_in_cluster`.
An argument gives another number of runs.
"""

import asyncio
import json
import math
import re
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import psutil

from engine.control.work.submission import enqueue
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work.admission import Ticket
from stores.store import open_store
from stores.work.items import Kind
from tests.benchmarks import stand_in_cluster
from tests.benchmarks.control_centre import back_and_forth, peak_megabytes, watch
from tests.benchmarks.harness import machine, p95, throwaway_world
from tests.foundry_tui.support_terminal import Terminal
from tests.support.waiting import until
from tests.support.world import FOUNDRY

RUNS, IN_A_PROJECT, TO_LAND = 500, 10, 10
LINES_A_SECOND, WINDOW_SECONDS = (0, 1, 5), 20
_LONGEST_WAIT = 1800


@contextmanager
def stand_in():
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        argv = [sys.executable, "-m", stand_in_cluster.__name__, str(listener.fileno())]
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with subprocess.Popen(
            argv, pass_fds=[listener.fileno()], start_new_session=True
        ) as process:
            try:
                with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                    yield address, lambda **said: client.post("simulation", json=said).json()
            finally:
                process.kill()


async def queue_tasks(world, address, runs):
    pool = {"address": address, "capacity": runs}
    world.home.hosts.write_text(json.dumps({"pools": {"stand-in": pool}}))
    projects = [f"app-{number}" for number in range(math.ceil(runs / IN_A_PROJECT))]
    for name in projects:
        world.project(name, origin=False, run_on="stand-in", parallel=IN_A_PROJECT)

    def queue(tx):
        for number in range(runs):
            objective = f"{'Add a file, and take a good while over it. ' * 2}Mark {number}."
            request, ticket = ExecutionRequested(prompt=objective), Ticket(Kind.TASK, objective)
            enqueue(tx, store, projects[number % len(projects)], request, ticket)

    async with open_store(world.home) as store:
        await store.db.transaction(queue)


@dataclass(frozen=True)
class Used:
    """In seconds."""

    wall: float
    engine: float
    children: float

    @classmethod
    def by(cls, process):
        cpu = process.cpu_times()
        return cls(time.monotonic(), cpu.user + cpu.system, cpu.children_user + cpu.children_system)

    def __sub__(self, earlier):
        return Used(*(now - vars(earlier)[name] for name, now in vars(self).items()))

    def each(self, count):
        engine, git = self.engine / count, self.children / count
        return f"{self.wall:.0f} s; CPU for each: engine {engine:.2f} s, its git {git:.2f} s"


def wait_for(condition):
    deadline = time.monotonic() + _LONGEST_WAIT
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(1)


def moving(terminal):
    """Between two rows of Running. Only the pane beside them shows the end of an objective."""

    def mark():
        return re.findall(r"Mark \d+\.", terminal.text())

    def mark_after(key):
        before = mark()
        terminal.type(key)
        return until(lambda: mark() != before and mark())[0]

    second, first = mark_after("j"), mark_after("k")
    return [took.wall_ms for took in back_and_forth(terminal, ("j", second), ("k", first))]


def measure_streaming(terminal, engine, steer, rate):
    lines, before = steer(lines_a_second=rate).get("lines", 0), Used.by(engine)
    watch(terminal, WINDOW_SECONDS)
    used, lines = Used.by(engine) - before, steer().get("lines", 0) - lines
    keys = moving(terminal)
    figures = [
        f"{rate} ({lines / used.wall:,.0f} in all)",
        f"{used.engine / used.wall:.0%}",
        f"{used.children / used.wall:.0%}",
        f"{engine.memory_info().rss / 1e6:.0f} MB",
        f"{statistics.median(keys):.0f} ms, p95 {p95(keys):.0f} ms",
    ]
    print(f"| {' | '.join(figures)} |", flush=True)


def run(world, engine, steer, runs):
    def count(state):
        return world.query("SELECT count(*) FROM items WHERE state = ?", state)[0]

    print("SIMULATION: the cluster and its agents are a stand-in.\n")
    before = Used.by(engine)
    wait_for(lambda: steer()["agents"] + count("failed") == runs)
    assert count("running") == runs
    print(f"Starting {runs} runs at once: {(Used.by(engine) - before).each(runs)}.\n")

    links = steer()["links"]
    print("| Lines a second from each agent | Engine CPU | Its git | Memory | A key |")
    print("|---|---|---|---|---|", flush=True)
    with Terminal() as terminal:
        until(lambda: "Mark" in terminal.text(), "the screen")
        for rate in LINES_A_SECOND:
            measure_streaming(terminal, engine, steer, rate)
    print(f"\nLinks that were dropped meanwhile: {steer()['links'] - links}.", flush=True)

    before = Used.by(engine)
    steer(lines_a_second=0, finish=TO_LAND)
    wait_for(lambda: count("running") == runs - TO_LAND)
    assert count("landed") == TO_LAND
    print(f"Landing {TO_LAND} beside the rest: {(Used.by(engine) - before).each(TO_LAND)}.")
    print(f"Peak memory {peak_megabytes(engine):.0f} MB; {engine.num_fds()} open files.")
    print(f"\n{machine()}.", flush=True)


def main(runs):
    with stand_in() as (address, steer), throwaway_world() as world:
        asyncio.run(queue_tasks(world, address, runs))
        with (world.root / "engine.log").open("w") as log:
            options = {"stdout": log, "stderr": log, "start_new_session": True}
            with psutil.Popen([FOUNDRY, "headless"], **options) as engine:
                try:
                    run(world, engine, steer, runs)
                finally:
                    engine.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else RUNS)
