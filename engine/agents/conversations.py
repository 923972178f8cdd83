"""Conversations: what a provider's CLI remembers from one session to the next.

A repair continues the conversation of the attempt before it, so that the agent need not read the
repository again. Everything here is decided from the stored sessions, and so survives a kill.
"""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial, reduce

from engine.core import StepContext
from engine.gateways.agents import AgentResult, SessionFiles, agent_for
from engine.gateways.agents.streams.common import added
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Payload
from stores.work import sessions
from stores.work.sessions import AgentSession, Usage

_FIGURES = [name for name in Usage.model_fields if name not in ("model", "by_model")]

log = logging.getLogger(__name__)


def to_continue(
    earlier: Sequence[AgentSession], stage: str, provider: str, thread: str | None = None
) -> AgentSession | None:
    """The last of the thread, or else of the stage, if it was this provider's and is still there.

    An older one would know nothing of what another provider has done to the worktree since.
    """
    alike = [it for it in earlier if (it.thread == thread if thread else it.stage == stage)]
    for session in reversed(alike):
        if session.found_gone:
            return None
        if session.can_be_taken_up:
            usable = session.provider == provider and session.kept and session.conversation
            return session if usable else None
    return None


def own_usage(result: AgentResult, earlier: Sequence[AgentSession]) -> Usage | None:
    """What this session alone consumed, where the CLI reports its whole conversation."""
    if not (
        result.usage and result.conversation and (result.usage_is_total or result.cost_is_total)
    ):
        return result.usage
    counted = [it.usage for it in earlier if it.usage and it.conversation == result.conversation]
    if not result.usage_is_total:
        cost = _less(Usage(cost_usd=result.usage.cost_usd), counted)
        return result.usage.but(cost_usd=cost.cost_usd)
    own = _less(result.usage, counted)
    parts = [part for usage in counted for part in usage.by_model or [usage]]
    by_model = [
        _less(total, [part for part in parts if part.model == total.model])
        for total in result.usage.by_model
    ]
    return own.but(by_model=tuple(by_model))


def _less(total: Usage, counted: Sequence[Usage]) -> Usage:
    before = reduce(added, counted, Usage())
    left = {
        name: round(figure - (getattr(before, name) or 0), 9)
        for name in _FIGURES
        if (figure := getattr(total, name)) is not None
    }
    # A total that has fallen was begun again, and so holds nothing that was counted.
    return total if any(figure < 0 for figure in left.values()) else total.but(**left)


async def forget_conversations(step: StepContext) -> None:
    """Takes the item's conversations out of the owner's history. Foundry's transcripts stay."""
    of_item = await step.read(partial(sessions.of_item, item_id=step.item.id))
    kept = [session for session in of_item if session.kept]
    if not kept:
        return
    latest = {(it.provider, it.conversation): it for it in kept}
    for (provider, conversation), session in latest.items():
        try:
            if conversation:
                agent = agent_for(provider, step.store.agents.current())
                files = SessionFiles(session.transcript.parent, session.id)
                if await asyncio.to_thread(agent.can_forget, files):
                    await asyncio.to_thread(agent.forget, conversation)
        except (FoundryError, OSError) as error:
            log.warning("Could not delete %s's conversation %s: %s", provider, conversation, error)

    def record(tx: Tx) -> list[Payload]:
        for session in kept:
            sessions.save(tx, session.but(kept=False))
        return []

    await step.observe(record)
