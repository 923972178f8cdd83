"""The callers that a server acts for."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection

from engine.control.host.addresses import is_loopback
from engine.control.owner import hostname
from engine.gateways.processes import lineage
from stores.errors import NotPermitted


class _Peer(ABC):
    traceparent = ""

    def __init__(self, host: str) -> None:
        self.host = host
        self._work_items: Collection[str] | None = None

    def origin(self, note: str | None) -> str:
        """A client's note names its host already."""
        return note or f"host {self.host}, over gRPC"

    async def work_items(self) -> Collection[str]:
        if self._work_items is None:
            self._work_items = await asyncio.to_thread(self._look_up)
        return self._work_items

    @abstractmethod
    def _look_up(self) -> Collection[str]: ...


class NetworkPeer(_Peer):
    def __init__(self, ip: str, port: int) -> None:
        super().__init__(hostname() if is_loopback(ip) else ip)
        self._address = ip, port

    def _look_up(self) -> Collection[str]:
        return lineage.work_items_behind(*self._address)


class SocketPeer(_Peer):
    def __init__(self, pid: int | None) -> None:
        super().__init__(hostname())
        self._pid = pid

    def _look_up(self) -> Collection[str]:
        if self._pid is None:
            raise NotPermitted("Foundry cannot tell who is calling, so it takes no control.")
        return lineage.work_items_of(self._pid)
