"""This home as the host of another's integration gate. It needs no engine."""

import asyncio
import tempfile
from functools import partial
from pathlib import Path

from engine.control.owner import require_owner
from engine.core.journal import Journal
from engine.formations.missions.initiatives.integration_gate import (
    IntegrationRequest,
    IntegrationRunner,
    moved,
    trunks,
)
from engine.gateways.processes import passing_processes
from stores.errors import FoundryError
from stores.missions.initiatives import IntegrationResult
from stores.settings.document import parse
from stores.store import Store


async def integrate(store: Store, request: bytes) -> IntegrationResult:
    """A pass on other commits would vouch for nothing, so the trunks must be the very same."""
    await require_owner(store)
    trial = parse(IntegrationRequest, request, "the request")
    try:
        projects = [*map(store.registry.read().get, trial.commits)]
        here = await trunks(store.home, projects, fetch=True)
    except FoundryError as error:
        return trial.result(f"on {trial.gate.host}: {error}")
    if why := moved(trial.commits, here):
        return trial.result(
            f"on {trial.gate.host}, {why}. Both hosts need the same trunks: push them."
        )
    with tempfile.TemporaryDirectory(prefix="foundry-") as scratch:
        journal = Journal(Path(scratch), partial(asyncio.sleep, 0))
        async with passing_processes() as processes:
            folder, registry = Path(scratch, "trunks").resolve(), store.registry.read()
            runner = IntegrationRunner(store.home, folder, processes, journal, registry)
            return await runner.run(trial, projects)
