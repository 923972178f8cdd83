"""One look by the supervising agent, within its limits."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from typing import Literal, Self

from pydantic import model_validator

from engine.agents.answers import QUICK, Question
from engine.agents.messages import in_words
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import AgentHeld, Site, run_agent, session_id_for
from engine.agents.sessions import session_of
from engine.core import StepContext
from engine.work.allowance import Cap, HeldBy
from stores.database import Tx
from stores.disk import api_keys
from stores.errors import FoundryError, StoreError
from stores.record import Record
from stores.settings.agents import Tier
from stores.settings.supervisor import Supervisor
from stores.text import counted, one_line, shorten, storable
from stores.work import looks, messages, sessions
from stores.work.looks import Deed, Look

_LONGEST_OBJECTIVE = 8000
_LONGEST_ADVICE = 2000


class _Answer(Record):
    action: Literal["nothing", "message", "interrupt", "stop"]
    text: str = ""

    @model_validator(mode="after")
    def _is_explained(self) -> Self:
        if self.action != "nothing" and not self.text.strip():
            raise ValueError(f"'{self.action}' needs a text")
        return self


_QUESTION = Question(
    looks.STAGE, load_prompt(__file__, "supervise.md"), _Answer, Tier.FAST, timeout=QUICK
)


def key_for(step: StepContext, look_id: str) -> str:
    return f"{step.key}/{looks.STAGE}-{look_id}"


def limit_reached(tx: Tx, supervisor: Supervisor, earlier: Sequence[Look]) -> str | None:
    if sum(it.key is not None for it in earlier) >= supervisor.max_looks:
        return f"it has had its {counted(supervisor.max_looks, 'look')}"
    cap = _cap(tx, supervisor, earlier)
    return cap.held.reason if cap.spent >= cap.limit else None


def _cap(tx: Tx, supervisor: Supervisor, taken: Sequence[Look]) -> Cap:
    """A look has a second session if its first was lost, or its provider was down."""
    spent = 0.0
    for key in (it.key for it in taken if it.key):
        found = (sessions.find(tx, session_id_for(f"{key}-{number}")) for number in count(1))
        spent += sum(it.cost.usd or 0 for it in takewhile(bool, found) if it and it.cost)
    return Cap("supervisor", HeldBy.FORMATION_CAP, round(spent, 9), supervisor.max_usd)


async def decide(
    step: StepContext,
    supervisor: Supervisor,
    look: Look,
    earlier: Sequence[Look],
    *,
    objective: str,
    recent: str,
    ended: bool,
) -> Look:
    """Never waits and never fails, since the agent that it watches can do without it."""
    provider = supervisor.provider or (await session_of(step, look.session_id)).provider
    told = await step.read(partial(messages.binding, item_id=step.item.id))
    question = replace(_QUESTION, tier=supervisor.tier)
    prompt = question.prompt.render(
        cause=look.cause,
        ended=ended,
        objective=shorten(objective, _LONGEST_OBJECTIVE),
        policy=supervisor.policy,
        told=[*map(in_words, told)],
        earlier=[it.text for it in earlier if it.speaks],
        recent=api_keys.masked(recent),
        may_stop=supervisor.may_stop,
        fence=fence(look.id),
    )
    cap = partial(_cap, supervisor=supervisor, taken=[*earlier, look])
    try:
        site = Site.without_repository(step)
        result = await run_agent(site, provider, question.stage, prompt, f"-{look.id}", cap=cap)
        answer = question.read(result)
    except StoreError:
        raise
    except AgentHeld as stopped:
        return look.but(deed=Deed.FAILED, text=stopped.held.reason)
    except FoundryError as error:
        return look.but(deed=Deed.FAILED, text=one_line(str(error)))
    deed = Deed(answer.action)
    if deed is Deed.STOP and not supervisor.may_stop:
        deed = Deed.MESSAGE
    return look.but(deed=deed, text=shorten(storable(answer.text.strip()), _LONGEST_ADVICE))
