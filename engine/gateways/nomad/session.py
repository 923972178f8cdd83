"""A command that runs beside a task, as with `nomad alloc exec`, and the pipes to it."""

import json
from base64 import b64decode, b64encode

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from engine.gateways.nomad.errors import ClusterError, ClusterUnavailable, denied
from stores.text import keep_end, one_line

_FRAME_BYTES, _KEPT_OF_STDERR = 2**18, 2000


class ExecSession:
    def __init__(self, socket: ClientConnection, address: str) -> None:
        self._socket, self._address = socket, address
        self._stderr = b""

    async def send(self, data: bytes) -> None:
        """To its stdin."""
        for start in range(0, len(data), _FRAME_BYTES):
            await self._write({"data": b64encode(data[start : start + _FRAME_BYTES]).decode()})

    async def close_stdin(self) -> None:
        await self._write({"close": True})

    async def receive(self) -> bytes:
        """The next bytes of its stdout, never none. Raises ClusterUnavailable once it has ended.

        Nomad only notices that it has ended when its stdin is next written to, or is closed.
        """
        while True:
            try:
                frame = json.loads(await self._socket.recv())
            except ConnectionClosed as closed:
                raise self._closed(closed) from None
            if data := (frame.get("stdout") or {}).get("data"):
                return b64decode(data)
            if data := (frame.get("stderr") or {}).get("data"):
                self._stderr = (self._stderr + b64decode(data))[-_KEPT_OF_STDERR:]
            if frame.get("exited"):
                raise self._ended(f"exit {(frame.get('result') or {}).get('exit_code', 0)}")

    async def _write(self, stdin: dict[str, object]) -> None:
        try:
            await self._socket.send(json.dumps({"stdin": stdin}))
        except ConnectionClosed as closed:
            raise self._closed(closed) from None

    def _closed(self, closed: ConnectionClosed) -> ClusterError:
        """Nomad accepts the connection first, so even a refusal comes as its reason to close."""
        reason = closed.rcvd.reason if closed.rcvd else ""
        if "Permission denied" in reason or "ACL token" in reason:
            return denied(self._address, "alloc exec")
        return self._ended(reason or "the connection was lost")

    def _ended(self, how: str) -> ClusterError:
        said = keep_end(" ".join(self._stderr.decode(errors="replace").split()), 400)
        ending = f"the link to the worker ended ({one_line(how, 200)})"
        return ClusterUnavailable(f"{ending}: {said}" if said else ending)
