"""What a pool adds to a process, and the bytes that a task sends: `make bench-remote`.

The cluster is the real Nomad with mutual TLS, on loopback, and shares the engine's processors. The
repository is a clone of this one. Bytes are those of the link, before Nomad's base64 and TLS.
"""

import asyncio
import os
import sys
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path

from stores.disk.files import size_of
from tests.benchmarks.harness import heading, ms, paired, row, seconds_to, throwaway_world
from tests.cluster.farm import Farm
from tests.cluster.nomad_cluster import running_cluster
from tests.support.executor_contract import Place
from tests.support.repo import GATE, Repo, gates_file

RUNS = 15
_COUNTING_ENGINE = """
import os
from engine.gateways.nomad.session import ExecSession as Session
from foundry_tui.cli import main

def counted(way, data):
    with open(os.environ["TALLY"], "a") as tally:
        print(way, len(data), file=tally)
    return data

async def receive(self, usual=Session.receive):
    return counted("back", await usual(self))

Session.send = lambda self, data, usual=Session.send: usual(self, counted("out", data))
Session.receive = receive
main()
"""


def added_time(farm):
    there = Place.of(farm.world, farm.shared, farm.commands, "farm")
    here, keys = replace(there, passage=None), map(str, count())

    def seconds(place):
        return seconds_to(asyncio.run, succeed(place))

    async def succeed(place):
        assert (await place.run("true", next(keys))).ok

    seconds(there)
    took = paired(lambda: seconds(there), lambda: seconds(here), RUNS)
    against = f"{ms(took.ours)} against {ms(took.theirs)}"
    row(f"Added to a process, median of {RUNS}", f"{ms(took.ours - took.theirs)} ({against})")


def bytes_sent(farm):
    world, tally = farm.world, farm.world.root / "tally"
    repo = Repo(world.root / "foundry")
    Repo(world.root).git("clone", "--no-local", Path(__file__).parents[2], repo.path)
    repo.git("remote", "remove", "origin")
    repo.git("checkout", "-B", "main")
    repo.commit(gates_file(GATE))
    world.register("foundry", path=str(repo.path), branch="main", agent="scripted", run_on="farm")
    packed = size_of(repo.path / ".git/objects")
    row("The repository", f"{len(repo.files()):,} files, {packed:,} bytes of objects")
    usual, world.command = world.command, [sys.executable, "-c", _COUNTING_ENGINE]
    world.engine({"TALLY": str(tally)})
    world.command = usual
    for which in ("First", "Second"):
        tally.write_text("")
        world.task(project="foundry")
        sent = Counter()
        for way, size in map(str.split, tally.read_text().splitlines()):
            sent[way] += int(size)
        measure = f"{which} task: an agent, a gate and a review"
        row(measure, f"{sent['out']:,} bytes out, {sent['back']:,} back")


def main():
    with running_cluster() as cluster, throwaway_world() as world:
        farm = Farm(world, cluster)
        farm.pools(farm={"only_on": "w1", "save_every_secs": 60})
        heading()
        bytes_sent(farm)
        world.end_processes()
        added_time(farm)
        print(f"At a load of {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
