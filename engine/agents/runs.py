"""Running an agent for a step: within the caps, on a provider that works, and only once."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

from engine.agents import attending
from engine.agents.conversations import to_continue
from engine.agents.messages import for_prompt, record_received, section_for
from engine.agents.sandboxes import agent_sandbox, bare_sandbox, require_for_gates
from engine.agents.sessions import STEERED, AgentStage, begin_session, end_session, is_audited
from engine.core import StepContext, Wait, Waiting
from engine.gateways.agents import (
    Access,
    Agent,
    AgentRequest,
    AgentResult,
    FailureKind,
    Launch,
    SessionFiles,
    Toolkit,
    agent_for,
)
from engine.gateways.gates import logs_named_in
from engine.gateways.git import Repository, origin
from engine.gateways.git.commands import require_supported_git
from engine.gateways.git.watch import Watch
from engine.gateways.processes import (
    TRANSCRIPT,
    TRIES,
    Command,
    ExitReason,
    end_process,
    unfinished_in,
)
from engine.gateways.processes.passage import Passage
from engine.work import health, lifecycle
from engine.work.allowance import Allowances, Cap, Grant, Held
from engine.work.conditions import Conditions
from engine.work.hooks import caps_on
from engine.work.ledger import hooks_of
from engine.work.providers import role_of
from stores import times
from stores.database import Tx
from stores.errors import FoundryError
from stores.home import Home
from stores.settings.agents import Agents, tier_named
from stores.settings.registry import Project
from stores.text import one_line
from stores.work import sessions

__all__ = ["AgentHeld", "AgentStage", "FollowOn", "Site", "run_agent", "session_id_for"]

_NO_DEADLINE = 365 * 86_400
_DEADLINE_WITHOUT_PROJECT = 600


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


@dataclass(frozen=True)
class Site:
    """Where an agent works."""

    step: StepContext
    directory: Path
    project: Project | None = None
    repository: Repository | None = None
    passage: Passage | None = None
    """If it works on a pool."""

    @classmethod
    def without_repository(cls, step: StepContext, directory: Path | None = None) -> "Site":
        """A folder that is empty unless one is given. An agent there can only read, and has no
        network, since its prompt may quote strangers."""
        directory = directory or step.folder / "empty"
        directory.mkdir(parents=True, exist_ok=True)
        return cls(step, directory)

    @property
    def deadline(self) -> int:
        if not self.step.item.has_deadline:
            return _NO_DEADLINE
        return self.project.timeout if self.project else _DEADLINE_WITHOUT_PROJECT


@dataclass(frozen=True)
class FollowOn:
    """Makes a run a repair of the item's last one."""

    prompt: str
    """Only what is new, for an agent that continues its session."""
    last: bool
    """No repair will follow this one."""


@dataclass(frozen=True)
class _Order:
    """Everything that a caller asks of a run."""

    site: Site
    provider: str
    stage: AgentStage
    prompt: str
    label: str
    attempt: int
    follow_on: FollowOn | None
    keeps_session: bool
    overseer: attending.Overseer | None
    cap: Callable[[Tx], Cap] | None

    @property
    def is_last_repair(self) -> bool:
        return self.follow_on is not None and self.follow_on.last

    @property
    def hears_owner(self) -> bool:
        """Messages are for the agent that makes the change."""
        return self.stage.access is Access.FULL

    def unfit(self, settings: Agents) -> tuple[str, ...]:
        """An outage is no reason to lift a restriction."""
        toolkit, read_only = self.stage.toolkit, self.stage.access is Access.READ_ONLY
        if toolkit is None or not toolkit.restricts:
            return ()
        agents = (agent_for(name, settings) for name in settings.names())
        return tuple(it.name for it in agents if it.cannot_enforce(toolkit, read_only))

    def toolkit(self, settings: Agents) -> Toolkit:
        project, edits = self.site.project, self.stage.access is Access.FULL
        usual = project.mcp_servers if project and edits else ()
        return self.stage.toolkit or Toolkit(settings.servers_named(usual))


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
    order = _Order(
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


async def _try(order: _Order) -> AgentResult:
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


async def _run(order: _Order) -> AgentResult:
    site, stage, label = order.site, order.stage, order.label
    step, losses = site.step, 0
    for number in count(1):
        key = f"{stage.name}{label}-{number}"
        # Remembered, so that a restart adopts the run even if a cap has been reached since.
        grant = await step.journal.once(f"grant-{key}", Grant, partial(_grant, order))
        await step.say(f"{stage.name} by {grant.provider}")
        session_id = session_id_for(f"{step.key}/{key}")
        files = SessionFiles(step.home.agent_sessions, session_id)
        launch = partial(_launch, order, grant, files)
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


def _after_advice(order: _Order, result: AgentResult) -> _Order:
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


async def _grant(order: _Order) -> Grant:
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


async def _launch(order: _Order, grant: Grant, files: SessionFiles) -> Command:
    site, stage = order.site, order.stage
    step, repository, settings = site.step, site.repository, site.step.store.agents.current()
    toolkit = order.toolkit(settings)
    agent = agent_for(grant.provider, settings).passing(toolkit.variables)
    if repository is None:
        agent = agent.offline()
    else:
        await asyncio.to_thread(require_supported_git)
    if site.passage:
        agent.require_usable(site.passage.pool)
    if step.item.needs_confined_agent:
        agent.require_confined("A campaign" if step.item.campaign else "This work")
    await require_for_gates(step, site.project)
    sandbox = None
    if agent.settings.gate_sandbox:
        bare = bare_sandbox(step, site.directory, repository)
        bare = bare.but(read_only=stage.access is Access.READ_ONLY)
        sandbox = await agent_sandbox(bare, step, site.project)
    continued = None
    if order.follow_on and agent.can_continue:
        earlier = await step.read(partial(sessions.of_item, item_id=step.item.id))
        continued = to_continue(earlier, stage.name, agent.name, stage.thread)
    prompt = order.follow_on.prompt if order.follow_on and continued else order.prompt
    said = []
    if order.hears_owner:
        said = await step.read(partial(for_prompt, item_id=step.item.id, continued=continued))
    advice = ""
    if order.overseer:
        advice = await order.overseer.briefing(files.session_id, afresh=not continued)
    audited = is_audited(stage.name, agent.stream) and site.passage is None
    request = AgentRequest(
        prompt="\n\n".join(filter(None, [prompt, advice, section_for(said)])),
        conversation=continued.conversation if continued else None,
        keep=agent.can_continue and (order.keeps_session or stage.thread is not None or audited),
        takes_messages=order.hears_owner and agent.channel is not None,
        on_a_worker=site.passage is not None,
        invites_questions=order.hears_owner and bool(site.project and site.project.questions),
        directory=site.directory,
        git_dir=repository.git_dir if repository else None,
        remotes=await origin.remotes(repository) if repository else (),
        push_urls=await origin.push_urls(repository) if repository else (),
        cache=step.home.agent_cache,
        resources=step.resources(),
        sandbox=sandbox,
        stage=stage.name,
        access=stage.access,
        tier=tier_named(grant.repair_with) or stage.tier,
        effort=stage.effort,
        project=site.project.name if site.project else step.item.project,
        item_id=step.item.id,
        attempt=order.attempt,
        answer_schema=stage.answer_schema,
        model=stage.model if grant.provider == order.provider else None,
        toolkit=toolkit,
        max_usd=grant.max_usd,
        role=role_of(site.project, settings) if site.project else None,
    )
    launch = await asyncio.to_thread(agent.prepare, request, files)
    await begin_session(
        step,
        agent,
        order.provider,
        request,
        launch,
        files,
        repair_with=grant.repair_with,
        continues=continued.id if continued else None,
        thread=stage.thread,
    )
    await record_received(step, files.session_id, [it.id for it in said if not it.received_at])
    return Command(
        argv=launch.argv,
        cwd=request.directory,
        env=launch.env,
        timeout=stage.timeout or site.deadline,
        idle_timeout=launch.idle_timeout,
        last_words=launch.last_words,
        receipt=launch.receipt,
        stdin=launch.stdin,
        stdout=files.transcript,
        stderr=files.stderr,
        stdout_limit=TRANSCRIPT,
        passage=site.passage and _with_its_files(site.passage, agent, request, launch, files),
    )


def _with_its_files(
    passage: Passage, agent: Agent, request: AgentRequest, launch: Launch, files: SessionFiles
) -> Passage:
    questions = [request.resources.questions_of(files.session_id)] if request.resources else []
    logs = Home(passage.home).gate_logs
    return passage.confined_by(launch.sandbox).but(
        places=passage.places | {"gate_logs": logs},
        sends=(*files.given, *logs_named_in(request.prompt, logs)),
        returns=(files.usage, *questions),
        returns_edits=not request.read_only,
        pass_env=agent.settings.pass_env,
    )
