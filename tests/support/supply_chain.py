"""Running the supply-chain scan on the in-process engine."""

from dataclasses import dataclass

from engine.control.activity.emit import emit
from stores.events import Throttle
from tests.support.engine import run_until_idle


@dataclass
class Scanned:
    projects: dict
    outcomes: dict
    digest: str | None

    def statuses(self):
        return {cve: outcome["status"] for cve, outcome in self.outcomes.items()}


async def scan_all(store, world, throttle=Throttle.FULL):
    await emit(store, "supply_chain_scan_started", "system", {}, throttle)
    await run_until_idle(store)
    found = world.events("supply_chain_remediated")[-1]["payload"]
    written = list(world.home.supply_chain.glob("*.md"))
    return Scanned(
        {each["project"]: each for each in found["projects"]},
        {each["cve"]: each for each in found["outcomes"]},
        written[0].read_text() if written else None,
    )


def is_tidy(repo):
    return (repo.branches(), repo.worktrees()) == ([repo.trunk], [])
