"""A Unix socket whose server can tell who is calling.

Only the process that accepts a connection can ask for the pid at its other end, and grpcio does not
pass that on. So Foundry accepts each one itself, and copies its bytes to grpcio on an inner socket,
from an address made for that connection. grpcio reports that address as a call's peer.
"""

import asyncio
import os
import socket
import struct
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

from stores.errors import Refused

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2
_PIECE = 1 << 16


class SocketRelay:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = path.with_name(f"{path.name}.d")
        self._numbers = count(1)
        self._pids: dict[str, int] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self.inner = self._folder / "0"

    def pid_at(self, peer: str) -> int | None:
        return self._pids.get(peer.rpartition("/")[2])

    @asynccontextmanager
    async def claimed(self) -> AsyncIterator[None]:
        """Clears away what a killed engine left, and nothing else."""
        await self._require_free()
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._folder.chmod(0o700)
        try:
            yield
        finally:
            self._tidy()

    @asynccontextmanager
    async def accepting(self) -> AsyncIterator[None]:
        # Made private inside the folder first, so that nobody else can ever connect to it.
        draft = self._folder / "new"
        server = await asyncio.start_unix_server(self._accept, draft)
        try:
            draft.chmod(0o600)
            draft.replace(self._path)
            yield
        finally:
            server.close()
            self._path.unlink(missing_ok=True)
            for connection in self._connections:
                connection.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

    async def _require_free(self) -> None:
        if os.path.lexists(self._path) and not self._path.is_socket():
            raise Refused(f"Cannot listen on {self._path}: it exists, and is no socket.")
        with suppress(ConnectionRefusedError, FileNotFoundError):
            _, writer = await asyncio.open_unix_connection(self._path)
            writer.close()
            raise Refused(f"Cannot listen on {self._path}: another program does.")

    def _tidy(self) -> None:
        with suppress(OSError):
            for left in filter(Path.is_socket, self._folder.iterdir()):
                left.unlink()
            self._folder.rmdir()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._relay(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        name = f"{next(self._numbers):x}"
        try:
            with suppress(OSError):
                self._pids[name] = _pid_of(writer.get_extra_info("socket"))
                from_server, to_server = await self._connect(self._folder / name)
                await asyncio.gather(_copy(reader, to_server), _copy(from_server, writer))
        finally:
            self._pids.pop(name, None)
            writer.close()

    async def _connect(self, address: Path) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        onward = socket.socket(socket.AF_UNIX)
        try:
            onward.setblocking(False)
            address.unlink(missing_ok=True)
            onward.bind(str(address))
            address.unlink()  # The socket keeps its name.
            await asyncio.get_running_loop().sock_connect(onward, str(self.inner))
            return await asyncio.open_unix_connection(sock=onward)
        except BaseException:
            onward.close()
            raise


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Closing the sink ends the copy in the other direction too."""
    try:
        with suppress(OSError):
            while piece := await source.read(_PIECE):
                sink.write(piece)
                await sink.drain()
    finally:
        sink.close()


def _pid_of(connection: socket.socket) -> int:
    if sys.platform == "darwin":
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    else:  # noqa: RET505 - so that mypy skips it where it does not apply.
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])
