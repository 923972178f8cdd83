"""Prints the seconds that Foundry takes for a chain of no-op steps: HOME WARM_UP STEPS."""

import asyncio
import os
import sys
import time

from engine.core import Observer, Outcome
from engine.core.recording import record, root_envelope
from engine.formations.catalog import build_router
from engine.formations.formation import Formation
from engine.hosting.host import Host
from stores.events import Payload
from stores.hosting.engine_info import Role
from stores.store import open_store


class Counted(Payload):
    EVENT = "counted"

    left: int


class Count(Observer[Counted]):
    name = "Count"
    sinks_on = (Counted,)

    def __init__(self):
        self.reached = {}

    async def run(self, payload, step):
        self.reached[payload.left] = time.perf_counter()
        return Outcome("counted", [Counted(left=payload.left - 1)] if payload.left else [])


async def main(warm_up, steps):
    formations = [Formation([count := Count()])]
    async with open_store() as store:
        router, first = build_router(store, formations), Counted(left=warm_up + steps)
        await store.db.transaction(
            lambda tx: router.begin(tx, record(tx, first, root_envelope("bench")))
        )
        await Host(store, Role.UNTIL_IDLE, formations=formations).run()
    print(count.reached[0] - count.reached[steps])


if __name__ == "__main__":
    os.environ["FOUNDRY_HOME"] = sys.argv[1]
    asyncio.run(main(*map(int, sys.argv[2:])))
