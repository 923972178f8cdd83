"""`foundry deps` on 300 dependencies, start to exit: `make bench-deps`."""

import statistics
import time
from contextlib import contextmanager

from tests.benchmarks.harness import throwaway_world
from tests.support.manifests import npm_project, uv_project
from tests.support.package_registry import PackageRegistry

NAMES = [f"package-{number}" for number in range(150)]
RELEASES = [f"{major}.{minor}.0" for major in (1, 2) for minor in range(20)]
LOOKUP_SECONDS = 0.1


@contextmanager
def fresh_world(registry):
    """With nothing cached, and no engine running."""
    with throwaway_world(**registry.environment) as world:
        locked = dict.fromkeys(NAMES, (">=1.0.0", "1.0.0"))
        world.project("app", npm_project(**locked) | uv_project(f"{registry.url}/simple", **locked))
        yield world


def measure(label, registry, expected, runs):
    """`expected` is the list of the classification in which all 300 must turn up."""
    whole, classifying = [], []
    for _ in range(runs):
        with fresh_world(registry) as world:
            began = time.monotonic()
            found = world.foundry("deps", "app", "--json").json["classification"]
            whole.append(time.monotonic() - began)
            assert len(found[expected]) == 2 * len(NAMES), found
            classifying.append(world.events("block_completed")[0]["payload"]["duration_ms"] / 1000)
    print(
        f"{label}: {2 * len(NAMES)} {expected}; classifying {statistics.median(classifying):.1f} s,"
        f" whole command {statistics.median(whole):.1f} s (median of {runs})"
    )


def main():
    with PackageRegistry() as registry:
        for name in NAMES:
            registry.python(name, *RELEASES)
            registry.npm(name, *RELEASES)
        registry.before = lambda request: time.sleep(LOOKUP_SECONDS)
        measure("100 ms a lookup", registry, "outdated", runs=5)
        registry.before = lambda request: registry.closing.wait() and None
        measure("never answers", registry, "unclassified", runs=1)
    measure("refuses connections", registry, "unclassified", runs=5)


if __name__ == "__main__":
    main()
