"""The long kill sweep: `python -m tests.benchmarks.kill_sweep [KILLS] [SEED]`."""

import os
import random
import sys
import time
from functools import partial
from multiprocessing import Pool

from tests.benchmarks.harness import throwaway_world
from tests.support.kill_sweep import RepairSweep, TaskSweep
from tests.support.kill_sweep_queue import QueueSweep

SWEEPS = {
    "four changes in a merge queue, two of them repaired": QueueSweep,
    "a task repaired once for each cause": RepairSweep,
    "a task with setup, a fix, a moved trunk and a push": partial(TaskSweep, eventful=True),
    "a plain task": partial(TaskSweep, eventful=False),
}
KILLED_WITHIN_SECONDS = 1


def sweep(name, kills, seed):
    with throwaway_world() as world:
        made = SWEEPS[name](world)
        world.register("app", repairs=4, parallel=4)
        # The scripted agents' costs would reach the usual daily cap, and the work would wait.
        world.home.pacing.write_text('{"max_running": 4, "max_gates": 4, "max_usd_per_day": null}')
        made.kill_at_random(kills, random.Random(f"{seed} {name}"), KILLED_WITHIN_SECONDS)
        tasks = len(world.query("SELECT id FROM items"))
    print(f"{made.kills} kills over {tasks} tasks: {name}", flush=True)
    return made.kills, tasks


def main(kills=1000, seed=1):
    began = time.monotonic()
    with Pool(min(len(SWEEPS), os.cpu_count())) as processes:
        each = partial(sweep, kills=kills // len(SWEEPS), seed=seed)
        kills, tasks = map(sum, zip(*processes.imap_unordered(each, SWEEPS), strict=True))
    minutes = (time.monotonic() - began) / 60
    print(f"{kills} kills over {tasks} tasks, seed {seed}, in {minutes:.0f} min: every check held")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
