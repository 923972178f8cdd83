"""What the client has been given to say: the prompt, and then any messages of the owner's."""

import asyncio
import threading
from contextlib import suppress
from typing import BinaryIO

from engine.gateways.agents.streams.acp import Line


class Inbox:
    def __init__(self, source: BinaryIO, *, takes_messages: bool) -> None:
        self.urgent = asyncio.Event()
        """Set while a message waits for which the agent is to be interrupted."""
        self._waiting: list[Line] = []
        self._arrived = asyncio.Event()
        self._ended = not takes_messages
        if takes_messages:
            arguments = source, asyncio.get_running_loop()
            threading.Thread(target=self._listen, args=arguments, daemon=True).start()
        else:
            self._waiting.append(Line(text=source.read().decode(errors="replace")))

    async def take(self) -> list[Line]:
        """All that is waiting, once something is. Nothing means that no more will come."""
        while not (self._waiting or self._ended):
            self._arrived.clear()
            await self._arrived.wait()
        taken, self._waiting = self._waiting, []
        self.urgent.clear()
        return taken

    def _listen(self, source: BinaryIO, loop: asyncio.AbstractEventLoop) -> None:
        urgent = False
        with suppress(RuntimeError):  # The run has ended, and its loop with it.
            for line in map(Line.parse, source):
                if line.type == "message":
                    loop.call_soon_threadsafe(self._arrive, line, urgent)
                urgent = line.type == "interrupt"
            loop.call_soon_threadsafe(self._end)

    def _arrive(self, message: Line, urgent: bool) -> None:
        self._waiting.append(message)
        self._arrived.set()
        if urgent:
            self.urgent.set()

    def _end(self) -> None:
        self._ended = True
        self._arrived.set()
