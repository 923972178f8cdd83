"""Watching one post: waking the rule and the supervisor, and carrying out what they decide.

A look is stored when it begins and again when it is decided, and everything here acts on what is
stored. So a new engine adopts a look that is under way, and repeats none that has been paid for.
"""

import asyncio
import uuid
from dataclasses import replace
from datetime import timedelta
from functools import partial

from engine.agents.messages import LOOK_SECONDS
from engine.agents.prompt import load_prompt
from engine.agents.sessions import session_of
from engine.agents.supervising import asking
from engine.agents.supervising.signs import Signs
from engine.agents.supervising.tail import Tail
from engine.core import StepContext
from engine.gateways.agents import AgentFailure, AgentResult, FailureKind
from engine.gateways.agents.streams import CHANNELS
from engine.gateways.crash_points import crash_point, crash_scope
from engine.gateways.processes import Running
from engine.gateways.waiting import pause_between_looks
from stores import times
from stores.database import Tx
from stores.disk import api_keys
from stores.events import Payload
from stores.settings.supervisor import Supervisor
from stores.text import one_line
from stores.work import looks
from stores.work.looks import Deed, Look, SupervisorLooked

MOST_BY_RULE = 3
"""For one post, since an interruption can cost a further run."""
_ADVICE = load_prompt(__file__, "advice.md")
_STOP_REPEATING = (
    "{cause}. Running it again will give the same result. Read its output, find the cause, and"
    " change that first, or take another approach. If something that you cannot change is in the"
    " way, say so in your closing message."
)
_SILENT = "it has been silent for"
_AFTER_THE_OWNERS = 10**8  # An inbox is fed in order of number.


def supervision_of(
    step: StepContext, post: str, objective: str, supervisor: Supervisor | None, repeats: int | None
) -> "Supervision | None":
    supervisor = supervisor if supervisor and supervisor.enabled else None
    if supervisor is None and not repeats:
        return None
    return Supervision(step, post, objective, supervisor, repeats or 0)


class Supervision:
    def __init__(
        self,
        step: StepContext,
        post: str,
        objective: str,
        supervisor: Supervisor | None,
        repeats: int,
    ) -> None:
        self._step, self._post, self._objective = step, post, objective
        self._supervisor, self._repeats = supervisor, repeats

    async def briefing(self, session_id: str, *, afresh: bool) -> str:
        said = [it for it in await self._looks() if it.speaks]
        said = [it for it in said if afresh or it.received_by in (None, session_id)]
        for look in (it for it in said if it.received_by is None):
            await self._save(look.but(received_by=session_id))
        return _section(said)

    async def watch(self, session_id: str, running: Running) -> None:
        tail, taken = await self._tail(session_id), await self._looks()
        while True:
            if tail.has_grown():
                await asyncio.to_thread(tail.read, ended=False)
            if look := self._by_rule(tail, taken):
                await self._save(look)
            elif any(it.id in tail.receipts and not it.received_by for it in taken):
                await self._record_receipts(tail, taken)
            else:
                await _carry_out(tail, taken, running)
                if not await self._look(tail, taken, ended=False):
                    await pause_between_looks(LOOK_SECONDS)
                    continue
            taken = await self._looks()

    async def has_cut_short(self, session_id: str) -> bool:
        return any(
            it.deed is Deed.STOP or (it.deed is Deed.INTERRUPT and it.received_by != session_id)
            for it in await self._looks()
            if it.session_id == session_id
        )

    async def conclude(
        self, session_id: str, result: AgentResult, *, cut_short: bool
    ) -> AgentResult | None:
        """An agent gives up in its last words, so those are looked at too."""
        tail = await asyncio.to_thread((await self._tail(session_id)).read, ended=True)
        taken = await self._looks()
        await self._record_receipts(tail, taken)
        own = [it for it in await self._looks() if it.session_id == session_id]
        is_settled = result.failure or any(map(_has_the_last_word, own))
        if not is_settled or any(it.deed is None for it in own):
            await self._look(tail, taken, ended=True)
            own = [it for it in await self._looks() if it.session_id == session_id]
        if stop := next((it for it in own if it.deed is Deed.STOP), None):
            said = f"its supervisor stopped it: {one_line(stop.text)}"
            return replace(result, told=False, failure=AgentFailure(FailureKind.STOPPED, said))
        if cut_short or (not result.failure and any(map(_has_the_last_word, own))):
            return None
        return result

    def _by_rule(self, tail: Tail, taken: list[Look]) -> Look | None:
        """It speaks once of each command. If that does not help, it is for the supervisor."""
        named = {it.repeated for it in taken if it.by_rule}
        for offset, sign in tail.repeats if len(named) < MOST_BY_RULE else ():
            if (command := api_keys.masked(sign.command)) not in named:
                look = self._begun(tail, taken, sign.cause).but(offset=offset, repeated=command)
                return look.but(deed=Deed.INTERRUPT, text=_STOP_REPEATING.format(cause=look.cause))
        return None

    async def _look(self, tail: Tail, taken: list[Look], *, ended: bool) -> bool:
        """Has the supervisor look, if anything calls for it. Returns whether it did."""
        step, supervisor = self._step, self._supervisor
        if supervisor is None or any(it.deed is Deed.SPENT for it in taken):
            return False
        own = [it for it in taken if it.session_id == tail.session.id]
        look = next((it for it in own if it.deed is None), None)
        if look is None:
            if not (cause := _cause_to_wake(supervisor, tail, own, ended=ended)):
                return False
            look = self._begun(tail, taken, cause)
            limit = partial(asking.limit_reached, supervisor=supervisor, earlier=taken)
            if reached := await step.read(limit):
                await self._save(look.but(deed=Deed.SPENT, text=reached))
                return True
            look = look.but(key=asking.key_for(step, look.id))
            await self._save(look)
        with crash_scope("supervisor"):
            crash_point("look: begun")
            earlier = [it for it in taken if it.id != look.id]
            facts = {"objective": self._objective, "recent": tail.signs.recent}
            look = await asking.decide(step, supervisor, look, earlier, ended=ended, **facts)
            await self._save(look)
            crash_point("look: decided")
        await step.say(f"{tail.session.stage} by {tail.session.provider}")
        return True

    def _begun(self, tail: Tail, taken: list[Look], cause: str) -> Look:
        session = tail.session
        return Look(
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"{session.id}/look-{len(taken)}/{cause}")),
            item_id=self._step.item.id,
            post=self._post,
            session_id=session.id,
            offset=tail.offset,
            cause=api_keys.masked(cause),
            at=times.now(),
        )

    async def _tail(self, session_id: str) -> Tail:
        patterns = self._supervisor.wake_on if self._supervisor else ()
        return Tail(await session_of(self._step, session_id), Signs(patterns, self._repeats))

    async def _looks(self) -> list[Look]:
        found = await self._step.read(partial(looks.of_item, item_id=self._step.item.id))
        return [it for it in found if it.post == self._post]

    async def _record_receipts(self, tail: Tail, taken: list[Look]) -> None:
        for look in (it for it in taken if it.id in tail.receipts and not it.received_by):
            await self._save(look.but(received_by=tail.session.id))

    async def _save(self, look: Look) -> None:
        def save(tx: Tx) -> list[Payload]:
            was_decided = any(
                it.id == look.id and it.deed for it in looks.of_item(tx, look.item_id)
            )
            looks.save(tx, look)
            if look.deed is None or was_decided:
                return []
            told = {
                name: getattr(look, name) for name in ("session_id", "by_rule", "cause", "text")
            }
            return [SupervisorLooked(look_id=look.id, deed=look.deed, **told)]

        await self._step.observe(save)


def _has_the_last_word(look: Look) -> bool:
    """The rule's advice is of no use to an agent that has finished by itself."""
    is_unheard = look.speaks and not look.by_rule and look.received_by != look.session_id
    return is_unheard or look.deed is Deed.STOP


def _cause_to_wake(supervisor: Supervisor, tail: Tail, own: list[Look], *, ended: bool) -> str:
    """A sign that comes within the cooldown is put off, and not dropped."""
    paid = [it for it in own if not it.by_rule]
    if any(it.deed is Deed.STOP for it in paid):
        return ""
    if paid and not ended and times.now() - paid[-1].at < timedelta(seconds=supervisor.cooldown):
        return ""
    seen = paid[-1].offset if paid else -1
    if tail.match and tail.match[0] > seen:
        return tail.match[1].cause
    if ended:
        return ""
    by_rule = {it.offset for it in own if it.by_rule}
    for offset, sign in tail.repeats:
        if offset > seen and offset not in by_rule:
            return sign.cause
    has_looked_into_it = paid and seen == tail.offset and paid[-1].cause.startswith(_SILENT)
    if tail.silence >= supervisor.after_pause and not has_looked_into_it:
        return f"{_SILENT} {supervisor.after_pause} s"
    return ""


async def _carry_out(tail: Tail, taken: list[Look], running: Running) -> None:
    """Doing it again does no harm. An agent with no channel hears when it is next started."""
    for number, look in enumerate(taken, start=_AFTER_THE_OWNERS):
        if look.session_id != tail.session.id or look.received_by:
            continue
        if look.speaks and running.takes_messages:
            urgent = look.deed is Deed.INTERRUPT
            content = CHANNELS[tail.session.stream].encode(look.id, _section([look]), urgent=urgent)
            await asyncio.to_thread(running.send, number, look.id, content)
        elif look.deed in (Deed.INTERRUPT, Deed.STOP):
            running.stop()


def _section(said: list[Look]) -> str:
    return _ADVICE.render(said=[it.text for it in said]).strip() if said else ""
