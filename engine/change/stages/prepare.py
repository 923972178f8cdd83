"""The first stage: choosing the base, and getting a worktree ready for an agent."""

from functools import partial
from types import NoneType

from engine.agents.answers import A, Question
from engine.change.guards.hazards import require_unaltered
from engine.change.owner import open_to_messages
from engine.change.payloads import PlanCompleted
from engine.change.pools import require_pools
from engine.change.requests import RunRequested
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.change.worktree.conflicts import open_conflict
from engine.change.worktree.lease import lease_for
from engine.change.worktree.replay import ContinuationConflict, continue_from
from engine.change.worktree.setup import Preparation, open_worktree, set_up
from engine.core import Change, Mutator, Observer, Outcome, StepContext
from engine.gateways.agents import agent_for
from engine.work.lifecycle import record_disposition
from engine.work.providers import provider_for
from stores.settings.registry import LandingMode
from stores.work.items import Disposition
from stores.work.runs import OpenConflict


class ChooseBase(Observer[RunRequested]):
    """Runs first, so that every later block reads the same commit of trunk."""

    name = "Choose Base"
    needs_item = True

    async def run(self, payload: RunRequested, step: StepContext) -> Outcome:
        space = await choose_base(step, payload)
        run = space.run
        caveat = "" if run.base_is_fresh else f"; {run.project.remote_name} is unreachable"
        return Outcome(f"{run.target} at {run.base[:12]}{caveat}", changes=[space.saved])


async def choose_base(step: StepContext, request: RunRequested) -> Workspace:
    """An item that makes several changes begins each one here."""
    project = request.unregistered or step.store.registry.current().get(step.event.project)
    provider = provider_for(project, step.store.agents.current(), request.first_agent)
    if not request.escalates:
        await require_unaltered(step, project)
    space = await Workspace.begin(step, project, request.lands_on)
    repairs = project.repairs if request.repairs_allowed is None else request.repairs_allowed
    # A pull request is merged by its forge, and a bucket's units come one at a time.
    to_trunk = project.landing is not LandingMode.PR and not request.lands_on
    policy = request.change_policy(step.item).but(
        repairs=repairs or 0,
        merge_queue=project.at_once > 1 and to_trunk,
        verifier=request.verifier,
    )
    space = space.but(policy=policy, provider=provider, continues=request.starts_from)
    await space.require_sandbox()
    await require_pools(space)
    return space.running_hooks()


class PrepareWorktree(Mutator[PlanCompleted]):
    """Everything that can fail for free happens here, before any agent is paid."""

    name = "Prepare Worktree"
    needs_item = True

    async def run(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        space = await for_an_agent(await Workspace.of(step))
        space = space.but(plan=payload.plan)
        if payload.correction_needed or space.run.title is None:
            space = space.but(title=payload.title)
        changes = [space.saved, in_progress(space), open_to_messages(step.item.id)]
        return Outcome(str(space.run.worktree), changes=changes)

    def simulate(self, payload: PlanCompleted, step: StepContext) -> Outcome:
        return Outcome("would make a worktree")


async def for_an_agent(space: Workspace) -> Workspace:
    """A worktree that an earlier step opened loses whatever was left in it."""
    run, step = space.run, space.step
    agent_for(space.provider, step.store.agents.current()).require_usable(space.pool)
    if run.start and run.worktree.exists():
        await step.journal.once("restore", NoneType, partial(space.restore, run.start))
        return space
    return await (take_up(space, run.continues) if run.continues else prepare(space, None))


async def take_up(space: Workspace, ref: str) -> Workspace:
    """Markers go in after the setup command, which a conflicted manifest would break."""
    policy = space.policy

    async def conflict_met(met: OpenConflict | None = None) -> list[OpenConflict]:
        async def first_answer() -> list[OpenConflict]:
            return [met] if met else []

        return await space.step.journal.once("conflict", list[OpenConflict], first_answer)

    async def replay(space: Workspace) -> str:
        try:
            return await continue_from(ref, space)
        except ContinuationConflict as error:
            if error.conflict is None or not (policy.repairs or policy.resolves_conflicts):
                raise
            await conflict_met(error.conflict)
            return space.run.base

    space = await prepare(space, replay)
    for conflict in await conflict_met():
        space = await open_conflict(space, conflict)
    return space


async def ask_of_trunk(space: Workspace, question: Question[A], **facts: object) -> A:
    """In a worktree of trunk as it now stands, which is gone again afterwards."""
    journal = space.step.journal

    async def newest() -> str:
        return await (await space.trunk(fetch=False)).likely_base()

    space = space.but(base=await journal.once("trunk", str, newest), commit=None, provided=())
    space = await open_worktree(space)
    result = await question.put(space.site, space.provider, run=space.run, **facts)
    await clean_up(space)
    return question.read(result)


async def prepare(space: Workspace, preparation: Preparation | None) -> Workspace:
    space = await open_worktree(space, preparation, lease_for(space))
    return await set_up(space, space.project.setup_command)


def in_progress(space: Workspace) -> Change:
    where = Disposition(task_branch=space.run.branch, worktree=str(space.run.worktree))
    return record_disposition(space.run.item_id, where)
