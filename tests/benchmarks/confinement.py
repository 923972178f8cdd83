"""What confinement adds to one gate: `python -m tests.benchmarks.confinement`.

An empty gate is run through the engine's own shell and process wrapper, in a linked worktree, with
and without the sandbox in turn. Exits 1 if a gate without the network misses the target.
"""

import asyncio
import os
import sys
from functools import partial

from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.gates import Shell
from engine.gateways.processes import passing_processes
from stores.settings.registry import Registry
from tests.benchmarks.harness import paired, throwaway_world

RUNS = 40
TARGET_MS = 50


def milliseconds(worktree, sandbox):
    async def run():
        async with passing_processes() as processes:
            began = asyncio.get_running_loop().time()
            finished = await Shell(processes, worktree, "", sandbox).run("gate", "true")
            assert finished.ok, finished.stderr.read_text()
            return 1000 * (asyncio.get_running_loop().time() - began)

    return asyncio.run(run())


def main():
    with throwaway_world() as world:
        repo, home = world.project("app"), world.home
        repo.git("worktree", "add", "--detach", worktree := home.worktrees / "app/gate")
        registry = Registry.model_validate_json(home.registry.read_text())
        bare = Sandbox.around(worktree, home, registry, home.steps / "sandbox")
        sandbox = bare.but(git_dir=repo.path / ".git").as_allowed_in(registry.get("app"), home)
        print(f"Medians of {RUNS} pairs, at a load of {os.getloadavg()[0]:.1f}")
        added = []
        for name, each in (("No network", sandbox), ("Network", sandbox.but(network=True))):
            sides = (partial(milliseconds, worktree, it) for it in (each, None))
            took = paired(*sides, RUNS)
            added.append(took.ours - took.theirs)
            print(f"{name}: {took.ours:.0f} ms against {took.theirs:.0f} ms, +{added[-1]:.0f} ms")
    return 0 if added[0] < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
