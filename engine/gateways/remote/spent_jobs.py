"""Stopping the jobs that the engine has finished with, even if their cluster is away just then."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError
from engine.gateways.remote.ticket import Ticket, pool_now
from stores.disk.files import write_atomically
from stores.home import Home
from stores.record import Record
from stores.settings.hosts import Pool

_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


class _Spent(Record):
    folder: Path
    pool_name: str
    pool: Pool


def note(ticket: Ticket) -> None:
    """Blocking. Before its exit record is written, since its folder may go right after that."""
    spent = _Spent(folder=ticket.folder, pool_name=ticket.passage.pool, pool=ticket.pool)
    write_atomically(ticket.home.spent_jobs / ticket.job_id, spent.to_text().encode())


async def stop(home: Home, job_id: str, nomad: Nomad) -> None:
    try:
        async with asyncio.timeout(_RETRY_SECONDS):
            await nomad.stop(job_id)
    except (ClusterError, TimeoutError) as error:
        log.info("The job %s will be stopped later: %s", job_id, error)
    else:
        (home.spent_jobs / job_id).unlink(missing_ok=True)


async def stop_the_rest(home: Home) -> None:
    async def retry(path: Path) -> None:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime < _RETRY_SECONDS:
                return
            spent = _Spent.model_validate_json(path.read_bytes())
            path.touch()
            if (spent.folder / "exit.json").exists() or not spent.folder.exists():
                async with Nomad(pool_now(home, spent.pool_name, spent.pool)) as nomad:
                    await stop(home, path.name, nomad)

    await asyncio.gather(*map(retry, list(home.spent_jobs.glob("[!.]*"))))
