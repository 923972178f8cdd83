"""Deciding whether to release. Whatever can be refused for free is refused here."""

from dataclasses import replace
from functools import partial

from engine.agents.prompt import load_prompt
from engine.change.landing.own_commits import may_publish
from engine.change.routing import ask
from engine.change.stages.prepare import choose_base
from engine.change.workspace import Workspace
from engine.core import Emit, Mutator, Outcome, StepContext
from engine.formations.dependencies.vulnerabilities.payloads import MainBranchAudited
from engine.formations.shipping.releases.payloads import (
    RELEASE,
    ReleaseCompleted,
    ReleaseLanded,
    ReleasePrepared,
    ReleaseRequested,
    ReleaseStarted,
)
from engine.formations.shipping.releases.tagging import not_released, require_permission
from engine.formations.shipping.releases.versions import Bump, bumped
from engine.gateways.git.tagging import Tags
from engine.work import lifecycle
from engine.work.recall import unsettled_with
from stores import events
from stores.database import Tx
from stores.errors import FoundryError, Refused
from stores.settings.registry import Project
from stores.work import items
from stores.work.items import ItemFilter, Section, State, WorkItem

INSTRUCTIONS = "AGENTS.md"
_RECENT = 20
_PLAN = load_prompt(__file__, "release.md")


def unfinished_releases(tx: Tx, item: WorkItem) -> list[WorkItem]:
    """Those that wait for a merge or for the owner, and have no tag to show."""

    def is_tagged(other: WorkItem) -> bool:
        done = events.latest(tx, ReleaseCompleted, other.root_event_id)
        return done is not None and done.success

    found = unsettled_with(tx, ReleaseStarted, besides=item)
    return [other for other, _ in found if not is_tagged(other)]


def resumed_release(tx: Tx, item: WorkItem) -> ReleaseLanded | None:
    while item.resumes:
        item = items.get(tx, item.resumes)
        if landed := _landed(tx, item):
            return landed
    return None


def release_landed_at(tx: Tx, project: str, commit: str) -> ReleaseLanded | None:
    only = ItemFilter(project=project)
    for section in (Section.OPEN, Section.SETTLED):
        for item in items.in_section(tx, section, only, _RECENT):
            if (landed := _landed(tx, item)) and landed.commit == commit:
                return landed
    return None


def take_over(tx: Tx, item: WorkItem, release: ReleaseLanded) -> None:
    """Link the open items that left this release unfinished, so that they settle with it."""
    still_open = items.in_section(tx, Section.OPEN, ItemFilter(project=item.project))
    left = tuple(it.id for it in still_open if it.id != item.resumes and _landed(tx, it) == release)
    lifecycle.change(tx, item.id, lambda it: it.but(continues=left))


def _landed(tx: Tx, item: WorkItem) -> ReleaseLanded | None:
    prepared, outcome = events.latest(tx, ReleasePrepared, item.root_event_id), item.outcome
    if landed := events.latest(tx, ReleaseLanded, item.root_event_id):
        return landed
    if prepared and outcome.superseded and outcome.landed_commit:  # The owner landed it.
        return ReleaseLanded(tag=prepared.tag, commit=outcome.landed_commit)
    return None


class ExecuteRelease(Mutator[ReleaseRequested]):
    name = "Execute Release"

    async def run(self, payload: ReleaseRequested, step: StepContext) -> Outcome:
        return await _release(step, payload)

    def simulate(self, payload: ReleaseRequested, step: StepContext) -> Outcome:
        require_permission(_project(step))
        return _simulated(payload)


class CutRelease(Mutator[MainBranchAudited]):
    """Trunk is free of an advisory that its last release has."""

    name = "Cut Release"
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
    others = await step.read(partial(unfinished_releases, item=step.item))
    if started.is_automatic and others:
        return Outcome(f"no second release while {others[0].id} is {others[0].state}")
    try:
        require_permission(_project(step))
        if running := next((it for it in others if it.state is State.RUNNING), None):
            raise Refused(f"{running.id} is a release that is {running.reason}")
        space = await choose_base(step, request)
        tags = await Tags.of(space.repository, space.project.publishes)
        unasked = started.is_automatic and not step.item.resumes
        if unasked and (tag := tags.release_of(space.run.base)):
            return Outcome(f"{space.project.branch} is already released, as {tag}")
        return await _begin(space, tags, started)
    except FoundryError as error:
        refused = not_released(step, started, str(error))
        return replace(refused, emits=[started, *refused.emits])


async def _begin(space: Workspace, tags: Tags, started: ReleaseStarted) -> Outcome:
    if landed := await _left_unfinished(space, tags, started.bump):
        linked = partial(take_over, item=space.step.item, release=landed)
        return Outcome(f"finishing {landed.tag}", [started, landed], changes=[space.saved, linked])
    await _require_ready(space)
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


async def _require_ready(space: Workspace) -> None:
    """What a project must have before an agent is paid to prepare its release."""
    project, base, trunk = space.project, space.run.base, await space.trunk(fetch=False)
    if not await trunk.repository.file_at(base, INSTRUCTIONS):
        raise Refused(
            f"{project.branch} has no {INSTRUCTIONS}."
            " Commit one that says how this project is released."
        )
    pushes = project.publishes and trunk.has_origin
    if pushes and not await may_publish(space.step.store, project.name, trunk, base):
        raise Refused(
            f"{project.branch} has unpushed commits of yours, which a release would publish."
            " Push them first."
        )


async def _left_unfinished(space: Workspace, tags: Tags, bump: Bump | None) -> ReleaseLanded | None:
    """A release that is on trunk already needs no second agent, and no second version."""
    step, base = space.step, space.run.base
    if resumed := await step.read(partial(resumed_release, item=step.item)):
        return resumed
    at_the_tip = partial(release_landed_at, project=step.item.project, commit=base)
    landed = await step.read(at_the_tip)
    if landed is None or landed.tag in tags.published:
        return None
    expected = bumped(await tags.latest(base, besides=landed.tag), bump)
    return landed if expected in (None, landed.tag) else None


def _simulated(request: ReleaseRequested) -> Outcome:
    started = ReleaseStarted.of(request)
    done = ReleaseCompleted.of(started, "would prepare, land and tag a release", success=True)
    return Outcome(done.summary, [done.but(dry_run=True)])
