"""What goes on beside an agent that edits: its owner's messages go in, and its questions out."""

from functools import partial

from engine.agents.messages import LOOK_SECONDS, Courier
from engine.agents.questions import QuestionReader
from engine.agents.sessions import session_of
from engine.core import StepContext
from engine.gateways.processes import ExitReason, Finished, Running
from engine.gateways.waiting import pause_between_looks
from stores.work import messages


async def attend(step: StepContext, session_id: str, running: Running) -> None:
    courier = Courier(step, await session_of(step, session_id))
    questions = QuestionReader(step, session_id)
    while True:
        await courier.deliver(running)
        await questions.look(ended=False)
        await pause_between_looks(LOOK_SECONDS)


async def conclude(step: StepContext, session_id: str, finished: Finished) -> bool:
    """Takes its last questions. Returns whether it was stopped for an urgent message."""
    await QuestionReader(step, session_id).look(ended=True)
    if finished.exit.ending is not ExitReason.STOPPED:
        return False
    # Not only the undelivered: on a replay, the run after this one may have received it.
    said = await step.read(partial(messages.binding, item_id=step.item.id))
    return any(it.urgent for it in said)
