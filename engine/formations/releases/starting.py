"""Deciding whether to release. Whatever can be refused for free is refused here."""

from dataclasses import replace
from functools import partial

from engine.agents.prompt import load_prompt
from engine.change.routing import ask
from engine.change.stages.prepare import choose_base
from engine.core import Emit, Mutator, Outcome, StepContext
from engine.formations.releases import earlier
from engine.formations.releases.payloads import (
    RELEASE,
    ReleaseCompleted,
    ReleaseLanded,
    ReleaseRequested,
    ReleaseStarted,
)
from engine.formations.releases.published import Tags
from engine.formations.releases.readiness import require_permission, require_ready
from engine.formations.releases.tagging import not_released
from engine.formations.releases.versions import Bump, bumped
from engine.formations.vulnerabilities.payloads import MainBranchAudited
from engine.landing.workspace import Workspace
from stores.errors import FoundryError, Refused
from stores.settings.registry import Project
from stores.work_item import State

_PLAN = load_prompt(__file__, "release.md")


class ExecuteRelease(Mutator[ReleaseRequested]):
    name = "Execute Release"
    sinks_on = (ReleaseRequested,)
    needs_item = True

    async def run(self, payload: ReleaseRequested, step: StepContext) -> Outcome:
        return await _release(step, payload)

    def simulate(self, payload: ReleaseRequested, step: StepContext) -> Outcome:
        require_permission(_project(step))
        return _simulated(payload)


class CutRelease(Mutator[MainBranchAudited]):
    """Trunk is free of an advisory that its last release has."""

    name = "Cut Release"
    sinks_on = (MainBranchAudited,)
    needs_item = True

    def accepts(self, payload: MainBranchAudited) -> bool:
        return payload.calls_for_release

    async def run(self, payload: MainBranchAudited, step: StepContext) -> Outcome:
        if why_not := _not_wanted(step):
            return Outcome(why_not)
        request = _patch_for(payload, step)
        if not payload.after_push:
            return await _release(step, request)
        # An item that has pushed has a change of its own, and may have more to make.
        return Outcome("queued a patch release", [Emit(request, queued=True)])

    def simulate(self, payload: MainBranchAudited, step: StepContext) -> Outcome:
        why_not = _not_wanted(step)
        return Outcome(why_not) if why_not else _simulated(_patch_for(payload, step))


def _project(step: StepContext) -> Project:
    return step.store.registry.current().get(step.event.project)


def _patch_for(audit: MainBranchAudited, step: StepContext) -> ReleaseRequested:
    return ReleaseRequested(bump=Bump.PATCH, cve=audit.cve, agent_provider=step.item.agent or None)


def _not_wanted(step: StepContext) -> str | None:
    project = _project(step)
    if not project.actions.release:
        return f"{project.branch} has the fix; no release, as the release action is off"
    return f"no release, as the project is skipped: {project.skip}" if project.skip else None


async def _release(step: StepContext, request: ReleaseRequested) -> Outcome:
    """One release answers every advisory. The owner, though, may always ask for another."""
    started = ReleaseStarted.of(request)
    others = await step.read(partial(earlier.unfinished_releases, item=step.item))
    if started.is_automatic and others:
        return Outcome(f"no second release while {others[0].id} is {others[0].state}")
    try:
        require_permission(_project(step))
        if running := next((it for it in others if it.state is State.RUNNING), None):
            raise Refused(f"{running.id} is a release that is {running.reason}")
        space = await choose_base(step, request)
        tags = await Tags.of(space)
        unasked = started.is_automatic and not step.item.resumes
        if unasked and (tag := tags.release_of(space.run.base)):
            return Outcome(f"{space.project.branch} is already released, as {tag}")
        return await _begin(space, tags, started)
    except FoundryError as error:
        refused = not_released(step, started, str(error))
        return replace(refused, emits=[started, *refused.emits])


async def _begin(space: Workspace, tags: Tags, started: ReleaseStarted) -> Outcome:
    if landed := await _left_unfinished(space, tags, started.bump):
        linked = partial(earlier.take_over, item=space.step.item, release=landed)
        return Outcome(f"finishing {landed.tag}", [started, landed], changes=[space.saved, linked])
    await require_ready(
        space.step.store, space.project, await space.trunk(fetch=False), space.run.base
    )
    started = started.but(previous_tag=await tags.latest(space.run.base))
    if started.previous_tag is None:
        tags.require_whole_history()
    tag = bumped(started.previous_tag, started.bump)
    if tag and (clash := tags.clash(tag)):
        raise Refused(clash)
    title = f"Release {tag}" if tag else "Prepare a release"
    text = _PLAN.render(release=started, tag=tag)
    plan = ask(RELEASE, text, title, needed=False)
    return Outcome(title, [started, plan], changes=[space.saved])


async def _left_unfinished(space: Workspace, tags: Tags, bump: Bump | None) -> ReleaseLanded | None:
    """A release that is on trunk already needs no second agent, and no second version."""
    step, base = space.step, space.run.base
    if resumed := await step.read(partial(earlier.resumed_release, item=step.item)):
        return resumed
    at_the_tip = partial(earlier.release_landed_at, project=step.item.project, commit=base)
    landed = await step.read(at_the_tip)
    if landed is None or landed.tag in tags.published:
        return None
    expected = bumped(await tags.latest(base, besides=landed.tag), bump)
    return landed if expected in (None, landed.tag) else None


def _simulated(request: ReleaseRequested) -> Outcome:
    started = ReleaseStarted.of(request)
    done = ReleaseCompleted.of(started, "would prepare, land and tag a release", success=True)
    return Outcome(done.summary, [done.but(dry_run=True)])
