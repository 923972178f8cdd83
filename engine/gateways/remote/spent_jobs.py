"""Stopping the jobs that the engine has finished with, even if their cluster is away just then."""

import asyncio
import logging
from pathlib import Path

from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError
from engine.gateways.remote.ticket import Ticket, pool_now
from stores.disk import locks
from stores.disk.files import write_atomically
from stores.home import Home
from stores.record import Record
from stores.settings.hosts import Pool

_PATIENCE_SECONDS = 10

log = logging.getLogger(__name__)


class _Spent(Record):
    folder: Path
    pool_name: str
    pool: Pool


def note(ticket: Ticket) -> None:
    """Blocking. Before its exit record is written, since its folder may go right after that."""
    spent = _Spent(folder=ticket.folder, pool_name=ticket.passage.pool, pool=ticket.pool)
    write_atomically(ticket.home.spent_jobs / ticket.job_id, spent.to_text().encode())


async def stop(home: Home, job_id: str, nomad: Nomad) -> bool:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await nomad.stop(job_id)
    except (ClusterError, TimeoutError) as error:
        log.debug("The job %s will be stopped later: %s", job_id, error)
        return False
    (home.spent_jobs / job_id).unlink(missing_ok=True)
    return True


async def stop_the_rest(home: Home) -> bool:
    """Those that nobody is following any more. Returns whether it could."""

    async def stop_if_left(path: Path) -> bool:
        try:
            spent = _Spent.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return True
        has_ended = (spent.folder / "exit.json").exists() or not spent.folder.exists()
        if not has_ended or locks.is_held(spent.folder / "lock"):
            return True
        async with Nomad(pool_now(home, spent.pool_name, spent.pool)) as nomad:
            return await stop(home, path.name, nomad)

    return all(await asyncio.gather(*map(stop_if_left, list(home.spent_jobs.glob("[!.]*")))))
