"""Deciding what maintenance may move, and checking what it did move."""

from typing import TypeAlias

from engine.agents.prompt import load_prompt
from engine.change.payloads import (
    ChangeConcluded,
    GateResolutionCompleted,
    GateVerificationCompleted,
)
from engine.change.routing import approve, turn_down
from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.payloads import (
    DependencyReviewRequested,
    DependencyUpdatesClassified,
)
from engine.formations.dependencies.survey import compare, survey
from engine.formations.maintenance.payloads import MAINTAIN, ProjectMaintenanceCompleted
from engine.gateways.git import Repository
from engine.landing.trunk import Trunk
from engine.landing.workspace import Workspace
from engine.work.recall import recall
from stores.change_policy import Stage

_Occasion: TypeAlias = (
    GateResolutionCompleted | ProjectMaintenanceCompleted | DependencyReviewRequested
)
_PUT_BACK = load_prompt(__file__, "put_back.md")


class ClassifyDependencyUpdates(Observer[_Occasion]):
    name = "Classify Dependency Updates"
    sinks_on = (GateResolutionCompleted, ProjectMaintenanceCompleted, DependencyReviewRequested)

    def accepts(self, payload: _Occasion) -> bool:
        return (
            isinstance(payload, DependencyReviewRequested) or payload.workflow == MAINTAIN.workflow
        )

    async def run(self, payload: _Occasion, step: StepContext) -> Outcome:
        if isinstance(payload, DependencyReviewRequested):
            done = await _review(payload, step)
        elif not step.has_item:
            return Outcome("no maintenance is running")
        elif isinstance(payload, GateResolutionCompleted):
            done = await _before(await Workspace.of(step))
        else:
            done = await _after(await Workspace.of(step))
        beyond = done.beyond_brief and f"{len(done.beyond_brief)} beyond the brief"
        said = (done.classification.tally, done.brief.tally, beyond)
        return Outcome("; ".join(str(each) for each in said if each), [done])


async def _before(space: Workspace) -> DependencyUpdatesClassified:
    policy = space.project.update_policy
    classification, brief = await survey(space.step, space.repository, space.run.base, policy)
    return DependencyUpdatesClassified(phase="before", classification=classification, brief=brief)


async def _after(space: Workspace) -> DependencyUpdatesClassified:
    step, repository = space.step, space.repository
    before = await recall(step, DependencyUpdatesClassified)
    landed = (await recall(step, ChangeConcluded)).landed_commit
    # A landing may have been rebased, and what it was rebased over is not its doing.
    old, new = (f"{landed}^", landed) if landed else (space.run.base, space.commit)
    compared = await compare(repository, before.brief, old, new)
    done = before.but(phase="after", beyond_brief=tuple(compared.oversteps()))
    if not step.dry_run and (landed or not space.run.has_work):
        done = done.but(not_applied=tuple(compared.not_applied()))
    if not landed:
        return done
    classification, brief = await survey(step, repository, landed, space.project.update_policy)
    applied = tuple(compared.applied())
    return done.but(classification=classification, brief=brief, landed=True, applied=applied)


async def _review(
    request: DependencyReviewRequested, step: StepContext
) -> DependencyUpdatesClassified:
    project = step.store.registry.current().get(step.event.project)
    repository = await Repository.of(step.home, project)
    trunk = await Trunk.of(repository, project, fetch=not step.dry_run)
    commit, policy = await trunk.likely_base(), request.policy or project.update_policy
    classification, brief = await survey(step, repository, commit, policy)
    classification = classification.but(trunk_warning=await _doubt_about(trunk, commit))
    return DependencyUpdatesClassified(
        phase="review", classification=classification, brief=brief, preview=bool(request.policy)
    )


async def _doubt_about(trunk: Trunk, commit: str) -> str | None:
    branch, remote = trunk.branch, trunk.repository.remote
    if trunk.unreachable is not None:
        return f"{remote} could not be reached, so this may not be the newest {branch}"
    if trunk.remote and not await trunk.repository.contains(commit, trunk.remote):
        return f"{branch} and {remote}/{branch} have diverged; this is the local one"
    if trunk.local and not await trunk.holds_locally(commit):
        return f"the checkout is behind {remote}/{branch}; this is {remote}'s"
    return None


class CheckDependencyMoves(Observer[GateVerificationCompleted]):
    """After the gates, so that it sees the very commit that would land."""

    name = "Check Dependency Moves"
    sinks_on = (GateVerificationCompleted,)
    needs_item = True

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return payload.workflow == MAINTAIN.workflow and payload.next_stage is Stage.CHECK

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        brief = (await recall(step, DependencyUpdatesClassified)).brief
        found = (await compare(space.repository, brief, space.run.base, space.commit)).oversteps()
        if forbidden := [each for each in found if each.forbidden]:
            why = f"beyond the brief: {'; '.join(map(str, forbidden))}"
            return await turn_down(space, why, _PUT_BACK.render(forbidden=forbidden))
        summary = f"also: {'; '.join(map(str, found))}" if found else "within the brief"
        return Outcome(summary, [approve(MAINTAIN)])
