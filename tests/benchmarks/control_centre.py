"""How fast the control centre is on a large, busy home: `make bench-screen`.

It drives the installed command in a pseudo-terminal, with the engine running inside it. A key has
been painted when text that only its result shows has come out of the terminal. Other load on the
machine stretches those times, so beside each is the CPU time that the process used meanwhile.
With the argument `diff`, it measures only the rows about the diff.
"""

import asyncio
import math
import re
import shlex
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from stores import times
from stores.store import open_store
from stores.work import runs
from stores.work.items import State
from stores.work.runs import Run
from tests.benchmarks.harness import machine, throwaway_world
from tests.benchmarks.history import CAMPAIGNS, ITEMS, past, write_history
from tests.foundry_tui.support_ledger import add_session, file, says, uses, work_item
from tests.foundry_tui.support_terminal import ESCAPE, Terminal
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE

AGENTS = 8
TRANSCRIPT_BYTES, DIFF_FILES, DIFF_LINES = 100_000_000, 100, 50_000
KEYS, BETWEEN_KEYS, IDLE_SECONDS = 150, 0.1, 60
STREAMER = """
import itertools, os, sys, time
for n in itertools.takewhile(lambda _: not os.path.exists(sys.argv[1]), itertools.count()):
    print(f"line {n}: " + "the agent is thinking aloud " * 4, flush=True)
    time.sleep(0.02)
"""
BACKSPACE = "\x7f"
_CODES = re.compile(rb"\x1b\[[0-9;?]*[a-zA-Z]")


def modules(word):
    """Every other line has the word, so a diff has three lines for each two, with words to mark."""
    lines = range(math.ceil(DIFF_LINES / DIFF_FILES * 2 / 3))
    text = "".join(f"value_{n} = compute({n}, '{word * (n % 2)} argument')\n" for n in lines)
    return {f"src/module_{n:03}.py": text for n in range(DIFF_FILES)}


async def fill(world):
    repo = world.project("app")
    base, work = (repo.commit(modules(word)) for word in ("some", "another"))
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


@dataclass(frozen=True)
class Took:
    wall_ms: float
    cpu_ms: float


def cpu_seconds(terminal):
    return sum(psutil.Process(terminal.process.pid).cpu_times()[:2])


def timed(terminal, keys, expected):
    """From typing to the expected text."""
    watch(terminal, BETWEEN_KEYS)
    spent, began, arrived = cpu_seconds(terminal), time.perf_counter(), b""
    terminal.type(keys)
    while expected.encode() not in _CODES.sub(b"", arrived):
        arrived += terminal.read(1)
        assert time.perf_counter() - began < 30, f"{expected} never came:\n{terminal.text()}"
    return Took(1000 * (time.perf_counter() - began), 1000 * (cpu_seconds(terminal) - spent))


def report(what, figure, value=None, target=None, cpu=""):
    """As a row of the table in docs/speed.md."""
    verdict = "" if target is None else f"{target}: {'met' if value < target else 'missed'}"
    print(f"| {what} | {figure} | {cpu} | {verdict} |", flush=True)


def report_once(what, took, target=None):
    report(what, f"{took.wall_ms:.0f} ms", took.wall_ms, target, f"{took.cpu_ms:.0f} ms")


def report_keys(what, samples, target=50):
    """The system counts CPU in ticks of about 10 ms, so only its mean is worth giving."""
    wall = [took.wall_ms for took in samples]
    p95, cpu = statistics.quantiles(wall, n=20)[-1], statistics.mean(it.cpu_ms for it in samples)
    figure = f"p95 {p95:.0f} ms, median {statistics.median(wall):.0f}"
    report(f"{what} ({len(samples)} keys)", figure, p95, target, f"{cpu:.0f} ms")


def back_and_forth(terminal, there, back):
    return [timed(terminal, *step) for _ in range(30) for step in (there, back)]


def measure_reading(terminal):
    timed(terminal, "\r", "[Summary]")
    report_once("Open a 100 MB transcript", timed(terminal, "\t", "Turn 0."), 500)
    report_once("Jump to its end", timed(terminal, "G", "Fin."), 500)
    timed(terminal, "g", "Turn 0.")
    report_keys("Page through it", [timed(terminal, "\x04", "Turn") for _ in range(KEYS)])
    report_once("Search to its end", timed(terminal, "/Fin.\r", " end "))
    timed(terminal, ESCAPE, "Needs you")


def measure_diff(terminal):
    def walk(layout, backwards):
        files = range(DIFF_FILES - 2, -1, -1) if backwards else range(1, DIFF_FILES)
        turns = [timed(terminal, "[" if backwards else "]", f"{n:03}.py · +") for n in files]
        report_keys(f"Next file {layout}", turns)
        report_keys(f"Move the cursor {layout}", [timed(terminal, "j", "▸") for _ in range(KEYS)])

    report_once("Open a 50,000-line diff", timed(terminal, "d", "value_1 ="), 500)
    walk("in it", backwards=False)
    report_once("Put it side by side", timed(terminal, "w", "value_"), 500)
    walk("side by side", backwards=True)
    timed(terminal, ESCAPE, "Needs you")


def measure_filtering(terminal):
    """Only the oldest item matches, so each key searches them all. Its id shows in its detail."""
    oldest, keys = past(ITEMS - 1).id, []
    report_once("Type a filter as seven keys at once", timed(terminal, "/99999.", oldest))
    for _ in range(20):
        timed(terminal, "x", "No match")
        keys.append(timed(terminal, BACKSPACE, oldest))
    report_keys("Filter to the oldest item, from the last key", keys, 100)
    timed(terminal, ESCAPE, "Past job")


def measure_moving(terminal):
    timed(terminal, "\t\t", past(0).id)
    moves = [timed(terminal, "j", past(n).id) for n in range(1, KEYS + 1)]
    report_keys("Move through Work, with each detail", moves)
    form = back_and_forth(terminal, ("n", "Landing"), (ESCAPE, "Settled"))
    report_keys("Open and close a form", form)
    tabs = back_and_forth(terminal, ("4", "all projects"), ("1", "Settled"))
    report_keys("Switch screens", tabs)
    measure_filtering(terminal)
    timed(terminal, "2", "Aim 0.")
    moves = [timed(terminal, "j", f"Aim {n}.") for n in range(1, CAMPAIGNS)]
    report_keys("Move through Missions", moves)
    report_once("First open Spend, on 7 days of runs", timed(terminal, "7", "By project"), 100)
    timed(terminal, "dd", "Last 30 days")
    timed(terminal, "1", "Settled")


def measure_idle(terminal):
    watch(terminal, 2)
    spent, sent = cpu_seconds(terminal), len(terminal.received)
    watch(terminal, IDLE_SECONDS)
    cpu = 100 * (cpu_seconds(terminal) - spent) / IDLE_SECONDS
    output = (len(terminal.received) - sent) / IDLE_SECONDS
    report("Idle CPU", f"{cpu:.1f}%", cpu, 1.5)
    report("Idle output", f"{output:.0f} bytes a second", output, 200)


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():  # Only Linux keeps the peak.
        return process.memory_info().rss / 1e6
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6


def run(world, only_the_diff):
    asyncio.run(fill(world))
    enough = world.root / "enough"
    world.agent(f"{shlex.join([sys.executable, '-Sc', STREAMER, str(enough)])}; {WRITES_A_FILE}")
    world.home.pacing.write_text(f'{{"max_running": {AGENTS}}}')
    for number in range(AGENTS):
        world.project(f"busy-{number}")
    busy = [world.submit("--offline", project=f"busy-{number}") for number in range(AGENTS)]
    print("| Measure | Result | CPU | Target |\n|---|---|---|---|")
    with Terminal() as terminal:
        report_once("Launch to the first full screen", timed(terminal, "", "It is big"))
        until(lambda: terminal.text().count("execution") >= AGENTS, "the agents")
        if only_the_diff:
            measure_diff(terminal)
            return
        measure_reading(terminal)
        measure_diff(terminal)
        measure_moving(terminal)
        enough.touch()
        for item in busy:
            until(lambda it=item: not terminal.read() and world.item(it)["execution_completed"])
        measure_idle(terminal)
        peak = peak_megabytes(psutil.Process(terminal.process.pid))
        report("Peak resident memory", f"{peak:.0f} MB", peak, 200)
    print(f"\n{machine()}.")


if __name__ == "__main__":
    with throwaway_world() as world:
        run(world, only_the_diff=sys.argv[1:] == ["diff"])
