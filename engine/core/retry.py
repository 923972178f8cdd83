"""Outlasting a full disk. Failing the work instead would need a write of its own."""

import asyncio
import errno
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from stores.database import Tx
from stores.errors import DatabaseLost, StoreError
from stores.store import Store

T = TypeVar("T")

_PAUSE_SECONDS = 1.0
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

log = logging.getLogger(__name__)


async def retry_write(attempt: Callable[[], Awaitable[T]]) -> T:
    complained = False
    while True:
        try:
            return await attempt()
        except DatabaseLost:
            raise  # The engine stops, and the next one adopts what it was running.
        except (StoreError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in _NO_ROOM:
                raise
            if not complained:
                log.warning("%s Trying again until it works.", error)
            complained = True
        await asyncio.sleep(_PAUSE_SECONDS)


async def retry_commit(store: Store, change: Callable[[Tx], T]) -> T:
    """For the engine's own commits, which are too many for each to have a turn."""
    return await retry_write(lambda: store.db.transaction(change, urgent=False))
