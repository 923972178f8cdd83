"""The long kill sweep: `python -m tests.benchmarks.kill_sweep [KILLS] [SEED]`."""

import random
import sys
import time

from tests.benchmarks.harness import throwaway_world
from tests.support.kill_sweep import TaskSweep


def sweep(kills, seed, eventful):
    with throwaway_world() as world:
        TaskSweep(world, eventful).kill_at_random(kills, random.Random(f"{seed} {eventful}"))
        return len(world.query("SELECT id FROM items"))


def main(kills=1000, seed=1):
    began = time.monotonic()
    tasks = sweep(kills // 2, seed, True) + sweep(kills - kills // 2, seed, False)
    minutes = (time.monotonic() - began) / 60
    print(f"{kills} kills over {tasks} tasks, seed {seed}, in {minutes:.0f} min: every check held")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
