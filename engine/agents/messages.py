"""Giving an agent its owner's messages: in its prompt, or through its channel while it runs.

A message stays undelivered until a session is recorded as having received it. For a prompt that
is done before the process starts. For a channel it is done from the agent's own receipt, which
stays in its transcript for whichever engine looks next.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile

from engine.agents.prompt import load_prompt
from engine.core import StepContext
from engine.gateways.agents.streams import CHANNELS, parse_line
from engine.gateways.agents.transcript import Receipt
from engine.gateways.crash_points import crash_point
from engine.gateways.processes import Running
from engine.work.transitions import ruling
from stores import times
from stores.database import Tx
from stores.events import Payload
from stores.formats import limits
from stores.work import messages, sessions
from stores.work.messages import Message, MessageReceived
from stores.work.sessions import AgentSession

LOOK_SECONDS = 0.3
_PROMPT = load_prompt(__file__, "messages.md")


def in_words(message: Message) -> str:
    return ruling(message.answers, message.text)


def section_for(said: Sequence[Message]) -> str:
    return _PROMPT.render(said=map(in_words, said)).strip() if said else ""


def for_prompt(tx: Tx, item_id: str, continued: AgentSession | None) -> list[Message]:
    """A new conversation is told everything, and one that goes on only what it has not heard."""
    said = messages.binding(tx, item_id)
    if continued is None:
        return said
    newest_first = reversed(sessions.of_item(tx, item_id))
    since = {it.id for it in takewhile(lambda it: it.id != continued.id, newest_first)}
    return [it for it in said if it.session_id is None or it.session_id in since]


async def record_received(
    step: StepContext, session_id: str, ids: Collection[str], *, mid_run: bool = False
) -> None:
    def record(tx: Tx) -> list[Payload]:
        news = [it for it in messages.undelivered(tx, step.item.id) if it.id in ids]
        for message in news:
            received = message.but(received_at=times.now(), session_id=session_id, mid_run=mid_run)
            messages.save(tx, received)
        return [MessageReceived(message_id=it.id, session_id=session_id) for it in news]

    if ids:
        crash_point("message: delivered")
        await step.observe(record)


class Courier:
    """Carries messages to one session that is running."""

    def __init__(self, step: StepContext, session: AgentSession) -> None:
        self._step = step
        self._session = session
        self._read_up_to = 0

    async def deliver(self, running: Running) -> None:
        """An agent with no channel is stopped for an urgent message. Any other waits for it."""
        said = await self._step.read(partial(messages.binding, item_id=self._step.item.id))
        waiting = {number: it for number, it in enumerate(said) if it.received_at is None}
        if not waiting:
            return
        crash_point("message: stored")
        if running.takes_messages:
            channel = CHANNELS[self._session.stream]
            for number, message in waiting.items():
                content = channel.encode(message.id, section_for([message]), urgent=message.urgent)
                await asyncio.to_thread(running.send, number, message.id, content)
            await self.record_receipts()
        elif any(it.urgent for it in waiting.values()):
            running.stop()

    async def record_receipts(self) -> None:
        step, session = self._step, self._session
        if session.stream not in CHANNELS:
            return
        if waiting := await step.read(partial(messages.undelivered, item_id=step.item.id)):
            found = await asyncio.to_thread(self._receipts, [it.id for it in waiting])
            await record_received(step, session.id, found, mid_run=True)

    def _receipts(self, ids: Sequence[str]) -> set[str]:
        found = set[str]()
        with suppress(FileNotFoundError), self._session.transcript.open("rb") as file:
            file.seek(self._read_up_to)
            for line in limits.lines(file, limits.LINE):
                if any(id_.encode() in line for id_ in ids):
                    events = parse_line(self._session.stream, line)
                    found |= {it.id for it in events if isinstance(it, Receipt) and it.id in ids}
                if line.endswith(b"\n"):
                    self._read_up_to = file.tell()
        return found
