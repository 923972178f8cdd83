"""The long kill sweep: `python -m tests.benchmarks.kill_sweep [KILLS] [SEED]`."""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

from stores.home import Home
from tests.support.kill_sweep import TaskSweep
from tests.support.world import World


def sweep(kills, seed, eventful):
    with tempfile.TemporaryDirectory(prefix="foundry-kill-sweep-") as name:
        root = Path(name).resolve()
        os.environ.update(HOME=name, FOUNDRY_HOME=str(root / "home"))
        world = World(root, Home.from_environment())
        try:
            TaskSweep(world, eventful).kill_at_random(kills, random.Random(f"{seed} {eventful}"))
            return len(world.query("SELECT id FROM items"))
        finally:
            world.end_processes()


def main(kills=1000, seed=1):
    for name in [name for name in os.environ if name.startswith(("FOUNDRY", "GIT_", "XDG_"))]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_NOSYSTEM="1", FOUNDRY_MIN_FREE_DISK_GB="0")
    began = time.monotonic()
    tasks = sweep(kills // 2, seed, True) + sweep(kills - kills // 2, seed, False)
    minutes = (time.monotonic() - began) / 60
    print(f"{kills} kills over {tasks} tasks, seed {seed}, in {minutes:.0f} min: every check held")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
