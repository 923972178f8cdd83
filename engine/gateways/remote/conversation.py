"""The engine's end of a link to a worker. See `frames`.

Everything that arrives goes straight into the files that a command on this host would have
written, and their sizes say where the next conversation takes up.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, Protocol

from engine.gateways.crash_points import crash_point
from engine.gateways.nomad.errors import ClusterError
from engine.gateways.processes.command import Exit, ExitReason
from engine.gateways.processes.executor import Tell
from engine.gateways.processes.order import Opening
from engine.gateways.remote import frames
from engine.gateways.remote.cargo import Cargo
from engine.gateways.remote.frames import Frame
from engine.gateways.remote.program import program
from engine.gateways.remote.ticket import Ticket
from engine.gateways.waiting import first_of, pause_between_looks
from stores.disk.files import create_privately, size_of, write_atomically
from stores.errors import FoundryError

_LOOK_SECONDS = 0.2
_QUIET_SECONDS = 5


class Channel(Protocol):
    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes: ...


class Conversation:
    def __init__(
        self, ticket: Ticket, channel: Channel, on_frame: Callable[[], None], tell: Tell
    ) -> None:
        self._ticket, self._channel, self._on_frame = ticket, channel, on_frame
        self._tell = tell
        self._cargo = Cargo(ticket)
        self._decoder = frames.Decoder()
        self._sending = asyncio.Lock()
        self._arriving = ticket.folder / "arriving.pack"

    async def until_exit(self, save_every: float) -> Exit:
        ticket = self._ticket
        await self._say_where()
        hello = await self._open(save_every)
        if not hello["has_order"]:
            if ticket.has_begun:  # Its disk has been wiped, and the claim with it.
                return Exit(ending=ExitReason.LOST)
            await self._send_order(hello)
        self._arriving.unlink(missing_ok=True)
        return await first_of(self._listen(), self._pass_on())

    async def part(self) -> None:
        """Once the exit record is on disk here."""
        with suppress(ClusterError, TimeoutError):
            async with asyncio.timeout(5):
                await self._send(frames.encode("done"))
                await self._next()

    async def _say_where(self, *, is_waiting: bool = False) -> None:
        assert self._ticket.place is not None
        waiting = "waiting for another exclusive gate " * is_waiting
        await self._tell(f"{waiting}on {self._ticket.place.node_name}")

    async def _open(self, save_every: float) -> Frame:
        ticket = self._ticket
        assert ticket.place is not None
        while (frame := await self._next()).kind != "ready":
            if frame.kind == "unfit":
                raise FoundryError(frame["why"])
            await self._send(b"!" + program().packed)
        opening = Opening(
            key=ticket.job_id,
            repository=self._cargo.repository,
            worktree=ticket.place.worktree,
            printed=[size_of(create_privately(path)) for path in ticket.spec.files[1:]],
            save_every=save_every,
        )
        await self._send(frames.encode("open", **opening))
        return await self._next()

    async def _send_order(self, hello: Frame) -> None:
        order, parts = await asyncio.to_thread(self._cargo.pack, hello["tips"], hello["tree"])
        for name, path in parts.items():
            for part in frames.parts_of(path, name):
                await self._send(part)
        crash_point("remote: order before")
        await self._send(frames.encode("order", json.dumps(order).encode()))
        crash_point("remote: order sent")

    async def _listen(self) -> Exit:
        ticket = self._ticket
        while (frame := await self._next()).kind != "exit":
            match frame.kind:
                case "begun" if not ticket.has_begun:
                    await asyncio.to_thread(ticket.but(has_begun=True).saved)
                case "turn":
                    await self._say_where(is_waiting=frame["is_waiting"])
                case "output":
                    with ticket.spec.files[1:][frame["number"]].open("ab") as file:
                        file.write(frame.body)
                case "file":
                    path = ticket.passage.returns[frame["number"]]
                    path.unlink(missing_ok=True)  # A hook here may have put a link in its place.
                    await asyncio.to_thread(write_atomically, path, frame.body)
                case "part":
                    with self._arriving.open("ab") as file:
                        file.write(frame.body)
                case "save":
                    await asyncio.to_thread(self._cargo.take_in, frame["tree"], self._arriving)
                    self._arriving.unlink()
                    crash_point("remote: saved")
        return Exit.model_validate(frame["record"])

    async def _pass_on(self) -> NoReturn:
        folder, sent = self._ticket.folder, set[str]()
        while True:
            waiting = (folder / "inbox").glob("*.message") if self._ticket.spec.receipt else ()
            for path in sorted(it for it in waiting if it.name not in sent):
                message = frames.encode("message", path.read_bytes(), name=path.name)
                await self._send(message)
                sent.add(path.name)
            if "stop" not in sent and (folder / "stop").exists():
                await self._send(frames.encode("stop"))
                sent.add("stop")
            await pause_between_looks(_LOOK_SECONDS)

    async def _next(self) -> Frame:
        while (frame := self._decoder.take()) is None:
            try:
                async with asyncio.timeout(_QUIET_SECONDS):
                    self._decoder.feed(await self._channel.receive())
            except TimeoutError:  # Nomad says that the link has died only when it is written to.
                await self._send(b"\n")
        self._on_frame()
        return frame

    async def _send(self, data: bytes) -> None:
        async with self._sending:
            await self._channel.send(data)
