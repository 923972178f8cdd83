"""The agent's stdin and stdout, as a transport for the SDK.

The SDK's own would drop a line that is no message without a word, hold one of any length, and
forget the tokens that most agents still report at the end of a turn.
"""

import asyncio
import json
from asyncio.subprocess import Process

from engine.gateways.agents.acp.recorder import Recorder
from engine.gateways.agents.streams.acp import Line
from engine.gateways.agents.streams.common import LINE_LIMIT, json_object
from stores.formats import limits
from stores.record import Json
from stores.text import one_line, unstyled

_LOOK_AT_PROCESS_SECONDS = 1
_MOST_STRAYS_SHOWN = 5
_MOST_STRAYS_RUNNING = 10_000


class Pipes:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        process: Process,
        recorder: Recorder,
    ) -> None:
        self.stray = ""
        """The first line that was no message, unless a message has come since."""
        self._reader, self._writer, self._process = reader, writer, process
        self._recorder = recorder
        self._strays = 0

    async def send(self, message: Json) -> None:
        self._writer.write(json.dumps(message).encode() + b"\n")
        await self._writer.drain()

    async def receive(self) -> Json | None:
        """A banner or a line of logging is passed over. None is the end."""
        for _ in range(_MOST_STRAYS_RUNNING):
            # What came before is handled first, so that the transcript keeps its order.
            await asyncio.sleep(0)
            try:
                line = await self._next_line()
            except ValueError:
                self._lose(f"a line {limits.larger_than(LINE_LIMIT)}")
                continue
            if not line:
                return None
            text = line.decode("utf-8-sig", errors="replace")
            message = json_object(text)
            if message is None or "jsonrpc" not in message:
                self._pass_over(one_line(unstyled(text[:1000]), 200))
                continue
            if isinstance(result := message.get("result"), dict) and "stopReason" in result:
                self._recorder.count_turn(result)
            self.stray = ""
            return message
        return None

    async def close(self) -> None:
        self._writer.close()

    async def _next_line(self) -> bytes:
        """A child of the agent's may hold the pipe open after the agent has gone."""
        while True:
            gone = self._process.returncode is not None
            try:
                async with asyncio.timeout(_LOOK_AT_PROCESS_SECONDS):
                    return await self._reader.readline()
            except TimeoutError:
                if gone:
                    return b""

    def _pass_over(self, text: str) -> None:
        if '"jsonrpc"' in text:
            self._lose(f"a broken message: {text}")
        elif text:
            self.stray, self._strays = self.stray or text, self._strays + 1
            if self._strays <= _MOST_STRAYS_SHOWN:
                self._recorder.write(Line(type="warning", text=f"The agent printed: {text}"))

    def _lose(self, what: str) -> None:
        self._recorder.write(Line(type="unreadable", text=f"The agent sent {what}"))
