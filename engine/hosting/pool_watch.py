"""Asking a pool whether it has room, before work is started there.

Work that started on a pool that is down would hold its repository while it waited. Only a pool that
the scheduler has just wanted is asked, so an engine with nothing queued sends Nomad nothing.
"""

import asyncio
import logging
import math
import resource
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from stores.errors import FoundryError
from stores.settings.hosts import Pool

_ASK_AGAIN_SECONDS = 4
_GOOD_FOR_SECONDS = 15
_OPEN_FILES = 10_240
"""The most that macOS allows."""

log = logging.getLogger(__name__)


@dataclass
class _Inquiry:
    pool: Pool
    fault: str | None = None
    answered_at: float = -math.inf
    asking: "asyncio.Task[None] | None" = None

    @property
    def age(self) -> float:
        return time.monotonic() - self.answered_at


class PoolWatch:
    def __init__(self, on_answer: Callable[[], None]) -> None:
        self._on_answer = on_answer
        self._inquiries: dict[str, _Inquiry] = {}
        self._wanted: set[str] = set()

    def why_closed(self, name: str, pool: Pool) -> str | None:
        """From the last answer, since this is called within a transaction."""
        self._wanted.add(name)
        inquiry = self._inquiries.setdefault(name, _Inquiry(pool))
        if inquiry.pool != pool:
            inquiry.pool, inquiry.fault, inquiry.answered_at = pool, None, -math.inf
        if inquiry.fault:
            return f"pool {name} {inquiry.fault}"
        return None if inquiry.age < _GOOD_FOR_SECONDS else f"asking pool {name} for room"

    def ask_if_due(self) -> None:
        while self._wanted:
            inquiry = self._inquiries[self._wanted.pop()]
            if inquiry.asking is None and inquiry.age >= _ASK_AGAIN_SECONDS:
                inquiry.asking = asyncio.create_task(self._ask(inquiry))

    async def close(self) -> None:
        asking = [each.asking for each in self._inquiries.values() if each.asking]
        for task in asking:
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)

    async def _ask(self, inquiry: _Inquiry) -> None:
        pool = inquiry.pool
        fault = await _fault_of(pool)
        if inquiry.pool == pool:  # Or it was edited meanwhile.
            inquiry.fault, inquiry.answered_at = fault, time.monotonic()
        inquiry.asking = None
        self._on_answer()


async def _fault_of(pool: Pool) -> str | None:
    from engine.gateways.nomad.client import Nomad  # Slow to import, and most homes have no pool.

    try:
        async with Nomad(pool) as nomad:
            reason = await nomad.why_no_room()
    except Exception as error:  # Whatever one cluster does, the engine and the others go on.
        if not isinstance(error, FoundryError):
            log.exception("Could not ask %s for room", pool.address)
        return f"unavailable: {error}"
    return reason and f"has no room: {reason}"


@cache
def allow_many_open_files() -> None:
    """Each run on a pool holds a lock and a socket, and the usual limit is 256 or 1,024."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(most, _OPEN_FILES)
    if 0 <= allowed < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
