"""How fast the control centre is on a large, busy home: `make bench-screen`.

It drives the installed command in a pseudo-terminal, with the engine running inside it. A key has
been painted when text that only its result shows has come out of the terminal.
"""

import asyncio
import os
import re
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from stores import marks, runs, times
from stores.home import Home
from stores.runs import Run
from stores.store import open_store
from stores.work_item import State
from tests.foundry_tui.support_ledger import add_session, file, says, uses, work_item
from tests.foundry_tui.support_terminal import ESCAPE, Terminal
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE, World

ITEMS, EVENTS, AGENTS = 100_000, 1_000_000, 8
TRANSCRIPT_BYTES, DIFF_FILES, DIFF_LINES = 100_000_000, 100, 50_000
KEYS, BETWEEN_KEYS, IDLE_SECONDS = 150, 0.1, 60
STREAMER = """
import itertools, os, sys, time
for n in itertools.takewhile(lambda _: not os.path.exists(sys.argv[1]), itertools.count()):
    print(f"line {n}: " + "the agent is thinking aloud " * 4, flush=True)
    time.sleep(0.02)
"""
_CODES = re.compile(rb"\x1b\[[0-9;?]*[a-zA-Z]")


def past(number):
    return work_item(f"Past job {number}.", State.LANDED, minutes_ago=number + 1, reason="landed")


def write_history(tx):
    for number in range(ITEMS):
        file(tx, past(number))
    for copy in range(EVENTS // ITEMS - 1):
        tx.execute(
            "INSERT INTO events (id, event_type, project, trace_id, item_id, body)"
            " SELECT id || ?, event_type, project, trace_id, item_id, body"
            " FROM events WHERE seq <= ?",
            (copy, ITEMS),
        )
    marks.put(tx, "exported_seq", EVENTS)


async def fill(world):
    repo = world.project("app")
    base, lines = repo.tip(), DIFF_LINES // DIFF_FILES
    text = "".join(f"value_{n} = compute({n}, 'some argument')\n" for n in range(lines))
    work = repo.commit({f"src/module_{n:03}.py": text for n in range(DIFF_FILES)})
    big = work_item("The big one", State.FAILED, reason="It is big")
    turn = says("Reading the next file. " * 8) + uses("Read", "some code\n" * 150, file_path="a.py")
    talk = [
        *(turn + says(f"Turn {n}.") for n in range(TRANSCRIPT_BYTES // len(turn))),
        says("Fin."),
    ]
    async with open_store(world.home) as store:
        where = {"base": base, "start": base, "commit": work, "branch": "", "worktree": repo.path}
        run = Run(item_id=big.id, project=store.registry.read().get("app"), **where)
        await store.db.transaction(write_history)
        await store.db.transaction(lambda tx: (file(tx, big), runs.save(tx, run)))
        await add_session(store, big, talk, ended_at=times.now(), status="ok")


def watch(terminal, seconds):
    until_then = time.monotonic() + seconds
    while (left := until_then - time.monotonic()) > 0:
        terminal.read(left)


def timed(terminal, keys, expected):
    """Milliseconds from typing to the expected text."""
    watch(terminal, BETWEEN_KEYS)
    began, arrived = time.perf_counter(), b""
    terminal.type(keys)
    while expected.encode() not in _CODES.sub(b"", arrived):
        arrived += terminal.read(1)
        assert time.perf_counter() - began < 30, f"{expected} never came:\n{terminal.text()}"
    return 1000 * (time.perf_counter() - began)


def report(what, value, unit, target=None):
    verdict = "" if target is None else f"target {target}: {'met' if value < target else 'MISSED'}"
    print(f"{what:<52}{value:>9.1f} {unit:<5}{verdict}", flush=True)


def report_keys(what, samples):
    p95 = statistics.quantiles(samples, n=20)[-1]
    report(f"{what}, p95 (median {statistics.median(samples):.0f})", p95, "ms", 50)


def measure_busy(terminal):
    timed(terminal, "\r", "[Summary]")
    report("Open a 100 MB transcript", timed(terminal, "\t", "Turn 0."), "ms", 500)
    report("  and jump to its end", timed(terminal, "G", "Fin."), "ms", 500)
    timed(terminal, "g", "Turn 0.")
    report_keys("Page through it", [timed(terminal, "\x04", "Turn") for _ in range(KEYS)])
    report("  and search to its end", timed(terminal, "/Fin.\r", " end "), "ms")
    timed(terminal, ESCAPE, "Needs you")
    report("Open a 50,000-line diff", timed(terminal, "d", "value_1 ="), "ms", 500)
    files = range(1, DIFF_FILES)
    report_keys("Next file in it", [timed(terminal, "]", f"{n:03}.py · +") for n in files])
    timed(terminal, ESCAPE, "Needs you")
    timed(terminal, "\t\t", past(0).id)
    moves = [timed(terminal, "j", past(n).id) for n in range(1, KEYS + 1)]
    report_keys("Move the selection, with its detail", moves)
    dialogs = [
        (timed(terminal, "n", "Landing"), timed(terminal, ESCAPE, "Settled")) for _ in range(20)
    ]
    report_keys("Open and close a form", [ms for pair in dialogs for ms in pair])
    tabs = [
        (timed(terminal, "4", "all projects"), timed(terminal, "1", "Settled")) for _ in range(20)
    ]
    report_keys("Switch screens", [ms for pair in tabs for ms in pair])
    report("Filter to the oldest item", timed(terminal, "/99999.\r", past(ITEMS - 1).id), "ms")
    terminal.type(ESCAPE)


def measure_idle(terminal, process):
    watch(terminal, 2)
    spent, sent = sum(process.cpu_times()[:2]), len(terminal.received)
    watch(terminal, IDLE_SECONDS)
    report("Idle CPU", 100 * (sum(process.cpu_times()[:2]) - spent) / IDLE_SECONDS, "%", 1.5)
    report("Idle output", (len(terminal.received) - sent) / IDLE_SECONDS, "B/s", 200)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():  # Only Linux keeps the peak.
        return process.memory_info().rss / 1e6
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6


def run(world):
    asyncio.run(fill(world))
    enough = world.root / "enough"
    world.agent(f"{shlex.join([sys.executable, '-Sc', STREAMER, str(enough)])}; {WRITES_A_FILE}")
    world.home.pacing.write_text(f'{{"max_running": {AGENTS}}}')
    for number in range(AGENTS):
        world.project(f"busy-{number}")
    busy = [world.submit("--offline", project=f"busy-{number}") for number in range(AGENTS)]
    print(f"{ITEMS:,} items, {EVENTS:,} events, {AGENTS} agents printing 50 lines a second each")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    with Terminal() as terminal:
        process = psutil.Process(terminal.process.pid)
        report("Launch to the first full screen", timed(terminal, "", "It is big"), "ms")
        until(lambda: terminal.text().count("execution") >= AGENTS, "the agents")
        measure_busy(terminal)
        enough.touch()
        for item in busy:
            until(lambda it=item: not terminal.read() and world.item(it)["execution_completed"])
        measure_idle(terminal, process)
        report("Peak resident memory", peak_megabytes(process), "MB", 200)


def main():
    with tempfile.TemporaryDirectory(prefix="foundry-bench-") as folder:
        for name in [
            name for name in os.environ if name.startswith(("FOUNDRY", "GIT_", "NO_COLOR"))
        ]:
            del os.environ[name]
        os.environ.update(HOME=folder, FOUNDRY_HOME=f"{folder}/home", FOUNDRY_MIN_FREE_DISK_GB="0")
        world = World(Path(folder, "world"), Home.from_environment())
        try:
            run(world)
        finally:
            world.end_processes()


if __name__ == "__main__":
    main()
