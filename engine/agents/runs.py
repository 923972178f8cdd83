"""Running an agent for a step: within the caps, on a provider that works, and only once."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from itertools import count

from engine.agents import attending
from engine.agents.launching import command_for
from engine.agents.order import FollowOn, Order, Site
from engine.agents.sessions import STEERED, AgentStage, end_session
from engine.core import StepContext, Wait, Waiting
from engine.gateways.agents import (
    Access,
    AgentResult,
    FailureKind,
    SessionFiles,
)
from engine.gateways.git.watch import Watch
from engine.gateways.processes import (
    TRIES,
    Command,
    ExitReason,
    end_process,
    unfinished_in,
)
from engine.work import health, lifecycle
from engine.work.allowance import Allowances, Cap, Grant, Held
from engine.work.conditions import Conditions
from engine.work.hooks import caps_on
from engine.work.ledger import hooks_of
from stores import times
from stores.database import Tx
from stores.errors import FoundryError
from stores.text import one_line
from stores.work import sessions

__all__ = ["AgentHeld", "AgentStage", "FollowOn", "Site", "run_agent", "session_id_for"]


class AgentHeld(Waiting):
    """Uncaught, this parks the item with its worktree, and the block runs again when it may."""

    def __init__(
        self, step: StepContext, provider: str, held: Held, unfit: tuple[str, ...] = ()
    ) -> None:
        def park(tx: Tx) -> None:
            item = lifecycle.change(
                tx, step.item.id, lambda it: it.but(awaits_provider=provider, unfit_providers=unfit)
            )
            for hook in hooks_of(step):
                hook.held(tx, item, held, step.place)

        super().__init__(Wait(held.reason, held.until, [park]))
        self.held = held


async def run_agent(
    site: Site,
    provider: str,
    stage: AgentStage,
    prompt: str,
    label: str = "",
    *,
    attempt: int = 1,
    follow_on: FollowOn | None = None,
    keeps_session: bool = False,
    overseer: attending.Overseer | None = None,
    cap: Callable[[Tx], Cap] | None = None,
) -> AgentResult:
    """A second run of one stage in one step needs a `label`. Raises AgentHeld.

    `prompt` is always complete, since a session may be gone. `keeps_session` says that a further
    attempt could follow, so a run that its owner interrupts comes back `told`. Without it, such a
    run is started again. One that answered badly is not, since it would only repeat itself.
    `cap` limits its spend, besides the caps on every run.
    """
    order = Order(
        site, provider, stage, prompt, label, attempt, follow_on, keeps_session, overseer, cap
    )
    if site.repository is None:
        return await _try(replace(order, stage=replace(stage, access=Access.READ_ONLY)))
    async with _watching(Watch(site.repository, site.directory), site.step.item.id):
        return await _try(order)


@asynccontextmanager
async def _watching(watch: Watch, item_id: str) -> AsyncIterator[None]:
    """The watch goes on afterwards, until the worktree is cleaned up."""
    await watch.begin(item_id)
    try:
        yield
    except Waiting:  # Perhaps for days, in which any change is the owner's.
        await watch.check()
        watch.end()
        raise
    await watch.check()


async def _try(order: Order) -> AgentResult:
    if not order.stage.retry_pauses:
        return await _run(order)
    faults = []
    for number, pause in enumerate((0, *order.stage.retry_pauses), start=1):
        await asyncio.sleep(pause)
        result = await _run(replace(order, label=f"{order.label}-try{number}"))
        if (failure := result.breakdown) is None:
            return result
        faults.append(f"attempt {number}: {one_line(failure.message, 200)}")
        result = replace(result, failure=replace(failure, message="; ".join(faults)))
    return result


def session_id_for(key: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, key))


async def _run(order: Order) -> AgentResult:
    site, stage, label = order.site, order.stage, order.label
    step, losses = site.step, 0
    for number in count(1):
        key = f"{stage.name}{label}-{number}"
        # Remembered, so that a restart adopts the run even if a cap has been reached since.
        grant = await step.journal.once(f"grant-{key}", Grant, partial(_grant, order))
        await step.say(f"{stage.name} by {grant.provider}")
        session_id = session_id_for(f"{step.key}/{key}")
        files = SessionFiles(step.home.agent_sessions, session_id)
        launch = partial(command_for, order, grant, files)
        describe = partial(_if_alone, site, key, bool(label), launch)
        company = (step, session_id, order.hears_owner, order.overseer)
        attend = partial(attending.attend, *company) if any(company[2:]) else None
        finished = await step.processes.run_once(key, describe, attend=attend)
        told = await attending.conclude(*company, finished)
        cut_short = None if finished.exit.code is not None else f"it {finished.how_it_ended}"
        result = await end_session(step, session_id, finished.exit.code, cut_short, told=told)
        if order.overseer:
            seen = await order.overseer.conclude(session_id, result, cut_short=told == STEERED)
            if seen is None:
                order = _after_advice(order, result)
                continue
            result = seen
        if result.told and not order.keeps_session:
            continue
        losses += finished.exit.ending is ExitReason.LOST
        lost_once = finished.exit.ending is ExitReason.LOST and losses < len(TRIES)
        if not lost_once and not await _should_run_again(step, result):
            break
    return result


def _after_advice(order: Order, result: AgentResult) -> Order:
    """A conversation that can go on needs only the advice."""
    has_begun = result.failure is None or result.failure.kind is FailureKind.TOLD
    goes_on = FollowOn("", last=order.is_last_repair)
    return replace(order, follow_on=goes_on) if has_begun and order.keeps_session else order


async def _if_alone(
    site: Site, key: str, branch: bool, launch: Callable[[], Awaitable[Command]]
) -> Command:
    """Only a `branch`, one of a step's several runs, shares a worktree with an agent.

    Any other agent there is one that no step will adopt. It is ended before the refusal, so that
    the salvage which follows finds all of its work, and nothing still writing.
    """
    step, refused = site.step, False
    others = await asyncio.to_thread(unfinished_in, site.directory, step.home.steps)
    for folder, spec in others.items() if site.repository else ():
        ours = folder.parent == step.folder and (branch or folder.name == key)
        if not ours and spec.files[1].parent == step.home.agent_sessions:
            refused |= await end_process(folder)
    if refused:
        raise FoundryError(
            f"Another agent was still running in {site.directory}. It has been stopped, and no"
            " second one was started. `foundry queue resume` carries on from its work."
        )
    return await launch()


async def _should_run_again(step: StepContext, result: AgentResult) -> bool:
    """It was the provider or a cap that stopped it, so the next grant waits or falls back."""
    if result.failure is None:
        return False
    if result.failure.kind is FailureKind.SESSION_GONE:
        return True  # With the full prompt.
    if result.failure.kind is FailureKind.BUDGET:
        return bool(result.usage and result.usage.cost_usd)
    if result.failure.kind in health.PASSING:
        earlier = await step.read(partial(sessions.of_item, item_id=step.item.id))
        return sum(each.failure in health.PASSING for each in earlier) < health.MOST_PASSING_FAULTS
    return result.failure.provider_unavailable


async def _grant(order: Order) -> Grant:
    step, provider = order.site.step, order.provider
    # An item gives up its slot in the merge queue, and the scheduler hands out the next.
    if step.item.merge_queue and step.chain_id == step.item.root_event_id:
        free = partial(
            lifecycle.change, item_id=step.item.id, transition=lambda it: it.but(merge_queue=None)
        )
        raise Waiting(Wait("needs a slot for its repair", times.now(), [free]))
    conditions = Conditions.of(step.store)
    unfit = order.unfit(conditions.agents)

    def rule(tx: Tx) -> Grant | Held:
        caps = caps_on(tx, step.item, hooks_of(step)) + ([order.cap(tx)] if order.cap else [])
        allowances = Allowances(tx, conditions, unfit)
        return allowances.for_run(step.item, provider, caps, last_repair=order.is_last_repair)

    ruling = await step.read(rule)
    if isinstance(ruling, Held):
        raise AgentHeld(step, provider, ruling, unfit)
    return ruling
