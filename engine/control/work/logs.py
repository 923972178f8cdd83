"""What an item's agents said and its gates printed, in order."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import IO, TypeAlias

from engine.gateways.agents import SessionFiles, TranscriptEvent, transcript
from engine.gateways.agents.streams import parse_line
from stores import events, times
from stores.disk.files import last_text
from stores.formats import limits
from stores.store import Store
from stores.work import items, looks, messages, sessions
from stores.work.items import Question
from stores.work.looks import Look
from stores.work.messages import Message
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession

__all__ = ["Entry", "TranscriptEvent", "in_prompt_of", "parse_line", "read_log", "transcript"]

Entry: TypeAlias = AgentSession | TranscriptEvent | GateResult | Message | Question | Look
"""A session comes before the events of its transcript. A message comes where it was received."""

_SESSION_STARTED = "agent_session_started"
_GATES_RAN = ("preflight_completed", "gate_verification_completed", "gate_proposal_completed")
_FOLLOW_SECONDS = 0.2


async def read_log(store: Store, item_id: str, *, follow: bool = False) -> AsyncIterator[Entry]:
    seen, read, looks_shown = 0, set[str](), set[str]()
    while True:
        item = await store.db.read(partial(items.get, typed_id=item_id))
        query = partial(events.of_item, item_id=item.id, types=[_SESSION_STARTED, *_GATES_RAN])
        for logged in (await store.db.read(query))[seen:]:
            seen += 1
            if logged.event.event_type == _SESSION_STARTED:
                read.add(logged.event.payload["session_id"])
                async for entry in _session(
                    store, logged.event.payload["session_id"], follow, looks_shown
                ):
                    yield entry
                # A look at an agent's last words is decided after that session has ended.
                for look in await store.db.read(partial(looks.of_item, item_id=item.id)):
                    if look.deed and look.id not in looks_shown and look.session_id in read:
                        looks_shown.add(look.id)
                        yield look
            for result in logged.event.payload.get("results", ()):
                yield GateResult.model_validate(result)
        if not (follow and item.state.is_live):
            for message in await store.db.read(partial(messages.undelivered, item_id=item.id)):
                yield message
            return
        await asyncio.sleep(_FOLLOW_SECONDS)


async def _session(
    store: Store, session_id: str, follow: bool, looks_shown: set[str]
) -> AsyncIterator[Entry]:
    position, announced, questions_shown = 0, False, 0
    while session := await store.db.read(partial(sessions.find, id_=session_id)):
        if not announced:
            announced = True
            yield session
            for message in in_prompt_of(session, await _said_to(store, session)):
                yield message
        found = await store.db.read(partial(looks.of_item, item_id=session.item_id or ""))
        due = [it for it in found if it.session_id == session.id and it.id not in looks_shown]
        due = [it for it in due if it.deed or not follow]
        looks_shown |= {it.id for it in due}
        last_pass = session.ended_at is not None or not follow
        if session.transcript.exists():
            with session.transcript.open("rb") as file:
                file.seek(position)
                while line := _next_line(file, unfinished_too=last_pass):
                    while due and due[0].offset <= position:
                        yield due.pop(0)
                    position += len(line)
                    for event in parse_line(session.stream, line):
                        for entry in await _entries_for(store, session, event):
                            yield entry
        elif session.ended_at:
            yield transcript.Notice("info", "This transcript has been removed.")
        for look in due:
            yield look
        asked = await store.db.read(partial(messages.questions_of, item_id=session.item_id or ""))
        for question in [it for it in asked if it.session_id == session.id][questions_shown:]:
            questions_shown += 1
            yield question
        if last_pass:
            files = SessionFiles(session.transcript.parent, session.id)
            if session.error and (stderr := last_text(files.stderr, 2000).strip()):
                yield transcript.Notice("warning", stderr)
            return
        await asyncio.sleep(_FOLLOW_SECONDS)


def in_prompt_of(session: AgentSession, said: Sequence[Message]) -> list[Message]:
    return [it for it in said if it.session_id == session.id and not it.mid_run]


async def _said_to(store: Store, session: AgentSession) -> list[Message]:
    return await store.db.read(partial(messages.binding, item_id=session.item_id or ""))


async def _entries_for(store: Store, session: AgentSession, event: TranscriptEvent) -> list[Entry]:
    """A receipt stands for its message, and may be read here before the engine has recorded it."""
    if not isinstance(event, transcript.Receipt):
        return [event]
    said = (it for it in await _said_to(store, session) if it.id == event.id)
    return [it.but(received_at=it.received_at or times.now()) for it in said]


def _next_line(file: IO[bytes], unfinished_too: bool) -> bytes:
    line = file.readline(limits.LINE)
    whole = line.endswith(b"\n") or len(line) == limits.LINE
    return line if whole or unfinished_too else b""
