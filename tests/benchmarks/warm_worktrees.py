"""How soon a task reaches its agent, with and without a warm worktree: `make bench-warm`.

The repository has 30,000 files, and its setup is a real `npm ci` of 300 packages. They come from
npm's own cache, which is the cheapest that a first task can be.
"""

import json
import statistics
import subprocess
import sys
from datetime import datetime

from tests.benchmarks.harness import heading, machine, ms, row, throwaway_world
from tests.support.package_registry import PackageRegistry
from tests.support.world import WRITES_A_FILE

FILES, PACKAGES, FILES_A_PACKAGE = 30_000, 300, 40
TARGET = 5
GATE = {"name": "test", "command": "node -e 'require(\"package-0\")'", "required": True}


def source(name):
    return "".join(f"exports.{name}_{line} = () => {line};\n" for line in range(40))


def large_project(world, registry):
    names = [f"package-{number}" for number in range(PACKAGES)]
    for name in names:
        files = {f"lib/{n % 4}/{n}.js": source(f"f{n}") for n in range(FILES_A_PACKAGE - 2)}
        registry.npm(name, "1.0.0", files=files)
    manifest = {"name": "app", "dependencies": dict.fromkeys(names, "1.0.0")}
    files = {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n"}
    repo = world.project("app", files, [GATE], origin=False, setup_command="npm ci --no-audit")
    subprocess.run(["npm", "install", "--no-audit"], cwd=repo.path, check=True, capture_output=True)
    repo.write({f"src/{n // 500}/{n // 25}/{n}.js": source(f"f{n}") for n in range(FILES)})
    repo.git("add", "--all")
    repo.git("-c", "gc.auto=0", "commit", "--quiet", "--message", "Grow")
    repo.git("gc", "--quiet")


def seconds_to_agent(world):
    """From the moment that the task is stored to the agent's first command."""
    item = world.task()
    assert item["state"] == "landed", item
    began = (world.scripts / f"{item['id']}.execution.prompt").stat().st_mtime
    return began - datetime.fromisoformat(item["submitted_at"]).timestamp()


def main(rounds):
    with PackageRegistry() as registry, throwaway_world(**registry.environment) as world:
        large_project(world, registry)
        # Ordinary litter, which the next task must not find.
        world.agent(f"mkdir node_modules/.cache; touch node_modules/.cache/x; {WRITES_A_FILE}")
        world.engine()
        times = []
        for _ in range(rounds):
            world.register("app", warm=[])
            world.foundry("gc")
            fresh = seconds_to_agent(world)
            world.register("app", warm=["node_modules"])
            times.append((fresh, seconds_to_agent(world), seconds_to_agent(world)))
    fresh, first, second = map(statistics.median, zip(*times, strict=True))
    ratio = statistics.median(first / second for _, first, second in times)
    heading()
    row("To its agent, without `warm`", ms(fresh))
    row("To its agent, first task with `warm`", ms(first))
    sooner = f"{ms(second)}, {ratio:.1f}x sooner than the first"
    row("To its agent, second task", sooner, f"at least {TARGET}x", ratio >= TARGET)
    print(f"\nMedians of {rounds}. {machine()}.")


if __name__ == "__main__":
    main(rounds=int(sys.argv[1]) if sys.argv[1:] else 3)
