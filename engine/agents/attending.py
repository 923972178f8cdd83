"""What goes on beside an agent: messages go in, questions come out, and a supervisor watches."""

from functools import partial
from typing import Protocol

from engine.agents.messages import LOOK_SECONDS, Courier
from engine.agents.questions import QuestionReader
from engine.agents.sessions import STEERED, TOLD_TO_STOP, session_of
from engine.core import StepContext
from engine.gateways.agents import AgentResult
from engine.gateways.processes import ExitReason, Finished, Running
from engine.gateways.waiting import first_of, pause_between_looks
from stores.work import messages


class Overseer(Protocol):
    """Watches the sessions of one run. It runs agents itself, so a run knows it only by this."""

    async def briefing(self, session_id: str, *, afresh: bool) -> str:
        """For the end of a session's prompt."""

    async def watch(self, session_id: str, running: Running) -> None: ...

    async def has_cut_short(self, session_id: str) -> bool: ...

    async def conclude(
        self, session_id: str, result: AgentResult, *, cut_short: bool
    ) -> AgentResult | None:
        """None starts the agent again, for what it has yet to hear."""


async def attend(
    step: StepContext,
    session_id: str,
    hears_owner: bool,
    overseer: Overseer | None,
    running: Running,
) -> None:
    duties = [_for_owner(step, session_id, running)] if hears_owner else []
    await first_of(*duties, *([overseer.watch(session_id, running)] if overseer else []))


async def _for_owner(step: StepContext, session_id: str, running: Running) -> None:
    courier = Courier(step, await session_of(step, session_id))
    questions = QuestionReader(step, session_id)
    while True:
        await courier.deliver(running)
        await questions.look(ended=False)
        await pause_between_looks(LOOK_SECONDS)


async def conclude(
    step: StepContext,
    session_id: str,
    hears_owner: bool,
    overseer: Overseer | None,
    finished: Finished,
) -> str | None:
    """Takes its last questions. If it was stopped for someone's message, says whose."""
    if hears_owner:
        await QuestionReader(step, session_id).look(ended=True)
    if finished.exit.ending is not ExitReason.STOPPED:
        return None
    if overseer and await overseer.has_cut_short(session_id):
        return STEERED
    # Not only the undelivered: on a replay, the run after this one may have received it.
    said = await step.read(partial(messages.binding, item_id=step.item.id))
    return TOLD_TO_STOP if hears_owner and any(it.urgent for it in said) else None
