"""What the benchmarks share: a throwaway home, paired timing, and rows of a Markdown table."""

import os
import platform
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stores.home import Home
from tests.support.environment import of_the_user
from tests.support.world import World


@contextmanager
def throwaway_world(**environment):
    with tempfile.TemporaryDirectory(prefix="foundry-bench-") as name:
        root = Path(name).resolve()
        for variable in of_the_user():
            del os.environ[variable]
        os.environ.update(environment, HOME=str(root), FOUNDRY_HOME=str(root / "home"))
        os.environ.update(GIT_CONFIG_NOSYSTEM="1", FOUNDRY_MIN_FREE_DISK_GB="0")
        world = World(root / "world", Home.from_environment())
        try:
            yield world
        finally:
            world.end_processes()


def seconds_to(action, *args, **options):
    began = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - began


def seconds_to_run(*command, **options):
    return seconds_to(subprocess.run, command, check=True, capture_output=True, **options)


@dataclass(frozen=True)
class Paired:
    """Medians. The ratio is the median of each pair's, so a slow spell affects both sides."""

    ours: float
    theirs: float
    ratio: float


def paired(ours, theirs, runs):
    """Each returns its own measurement. They take turns to go first."""
    pairs = [(ours(), theirs()) if run % 2 else (theirs(), ours())[::-1] for run in range(runs)]
    sides = map(statistics.median, zip(*pairs, strict=True))
    return Paired(*sides, statistics.median(one / other for one, other in pairs))


def p95(samples):
    return statistics.quantiles(samples, n=20)[-1]


def ms(seconds):
    return f"{1000 * seconds:,.0f} ms"


def heading():
    print("| Measure | Result | Target |\n|---|---|---|")


def row(measure, result, target="", met=None):
    verdict = "" if met is None else ": met" if met else ": **missed**"
    print(f"| {measure} | {result} | {target}{verdict} |", flush=True)


def row_at_most(measure, times, most):
    result = f"{times.ratio:.2f}x ({ms(times.ours)} against {ms(times.theirs)})"
    row(measure, result, f"at most {most}x", times.ratio <= most)


def machine():
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    return (
        f"{platform.system()} on {os.cpu_count()} {platform.machine()} cores, Python"
        f" {platform.python_version()}, SQLite {sqlite3.sqlite_version}, git {git};"
        f" load average {os.getloadavg()[1]:.1f}"
    )
