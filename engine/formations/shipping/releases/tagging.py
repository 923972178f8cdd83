"""From a change that has landed to a tag on origin."""

from functools import partial

from engine.change.gate_file import trunk_gates
from engine.change.guards.approval import left_to_owner
from engine.change.listening import CheckOwnChange
from engine.change.payloads import (
    ChangeConcluded,
    ExecutionCompleted,
    GateVerificationCompleted,
    PullRequestSettled,
)
from engine.change.pipeline import Ending
from engine.change.routing import approve, turn_down
from engine.change.workspace import Workspace
from engine.change.worktree.committing import commit_message, hook_timeout
from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.shipping.releases.payloads import (
    RELEASE,
    ReleaseCompleted,
    ReleaseLanded,
    ReleasePrepared,
    ReleaseStarted,
)
from engine.formations.shipping.releases.versions import bumped, chosen, objection
from engine.gateways.git import GitError, origin, tagging
from engine.gateways.git.tagging import Tags
from engine.work.lifecycle import will_settle
from engine.work.recall import recall
from stores.errors import FoundryError, Refused
from stores.settings.registry import LandingMode, Project
from stores.text import keep_end
from stores.work.items import State

_Ended = ChangeConcluded | PullRequestSettled


class FollowReleaseChange(Observer[_Ended]):
    name = "Follow Release Change"
    needs_item = True

    def accepts(self, payload: _Ended) -> bool:
        proposed = isinstance(payload, ChangeConcluded) and payload.ending is Ending.PROPOSED
        return payload.workflow == RELEASE.workflow and not proposed

    async def run(self, payload: _Ended, step: StepContext) -> Outcome:
        if commit := await _commit_to_tag(payload, step):
            tag = (await recall(step, ReleasePrepared)).tag
            return Outcome(f"{tag} is {commit[:12]}", [ReleaseLanded(tag=tag, commit=commit)])
        started = await recall(step, ReleaseStarted)
        if isinstance(payload, PullRequestSettled):
            return not_released(step, started, "its pull request did not merge", State.CANCELLED)
        if payload.ending is Ending.WITHHELD:
            why = f"once it has landed, `foundry release {step.item.project}` tags it"
            return not_released(step, started, why)
        return not_released(step, started, "its change did not land")


async def _commit_to_tag(ended: _Ended, step: StepContext) -> str | None:
    if isinstance(ended, PullRequestSettled):
        return ended.landing.tip if ended.merged else None
    run = (await Workspace.of(step)).run
    was_ready = ended.ending is Ending.UNCHANGED and not run.has_work
    return run.base if was_ready else ended.landed_commit


class TagRelease(Mutator[ReleaseLanded]):
    name = "Tag Release"
    needs_item = True

    async def run(self, payload: ReleaseLanded, step: StepContext) -> Outcome:
        started, space = await recall(step, ReleaseStarted), await Workspace.of(step)
        try:
            if started.is_automatic and not step.item.resumes:
                await _require_approval(space, payload.commit)
            pushed = await step.journal.once("tag", bool, partial(_publish, space, payload))
        except FoundryError as error:
            return not_released(step, started, f"{payload.tag} is ready to tag, and {error}")
        summary = f"released {payload.tag}" + ("" if pushed else " on this machine only")
        done = ReleaseCompleted.of(started, summary, success=True)
        done = done.but(new_tag=payload.tag, commit=payload.commit, pushed=pushed)
        return Outcome(summary, [done], changes=[will_settle(step, State.LANDED, summary)])

    def simulate(self, payload: ReleaseLanded, step: StepContext) -> Outcome:
        return Outcome(f"would tag {payload.tag}")


def require_permission(project: Project) -> None:
    if not project.actions.release:
        raise Refused(
            f"{project.name} does not have the release action."
            f" Allow it with `foundry registry edit {project.name} --release true`."
        )


async def _require_approval(space: Workspace, commit: str) -> None:
    """Where the version is only a tag, there was no landing for the owner to be asked about."""
    gates = await trunk_gates(space.repository, commit)
    if left := left_to_owner(space.project.landing is LandingMode.ASK, gates, gates):
        raise FoundryError(f"waits for you ({left.blocked}). Resume it to tag it.")


async def _publish(space: Workspace, landed: ReleaseLanded) -> bool:
    """Looks before each act, so that it can be cut short anywhere. Returns whether it pushed."""
    repository, name, commit = space.repository, landed.tag, landed.commit
    require_permission(space.project)
    found = await Tags.of(repository, space.project.publishes)
    trunk = await space.trunk(fetch=False)
    if clash := found.clash(name, commit):
        raise FoundryError(clash)
    if found.remote is not None and not await trunk.holds_on_origin(commit):
        raise FoundryError(
            f"{repository.remote}'s {trunk.branch} lacks {commit[:12]}. Push it, then resume."
        )
    await space.step.pass_point_of_no_return()
    if name not in found.known:
        message = commit_message(f"Release {name}", space.step.item.id)
        await tagging.create(repository, name, commit, message, hook_timeout(space))
    if name not in found.published and found.remote is not None:
        try:
            await origin.push_tag(repository, name)
        except GitError:  # The reply may be all that was lost.
            if (await tagging.on_origin(repository)).get(name) != commit:
                raise
    return found.remote is not None


def not_released(
    step: StepContext,
    started: ReleaseStarted,
    why: str,
    state: State = State.FAILED,
) -> Outcome:
    done = ReleaseCompleted.of(started, f"not released: {why}", success=False)
    return Outcome(done.summary, [done], False, [will_settle(step, state, done.summary)])


class NameRelease(CheckOwnChange):
    """Before it lands, so that trunk never names a version that cannot be tagged."""

    name = "Name Release"
    policy = RELEASE

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        started, done = await recall(step, ReleaseStarted), await recall(step, ExecutionCompleted)
        previous, bump, said = started.previous_tag, started.bump, done.execution_output
        tag = chosen(said, bumped(previous, bump), done.changes_detected)
        if tag is None:
            return await turn_down(space, f"the agent named no tag: {keep_end(said, 400)}")
        tags = await Tags.of(space.repository, space.project.publishes)
        if fault := tags.clash(tag) or objection(tag, previous, bump):
            return await turn_down(space, fault)
        return Outcome(tag, [ReleasePrepared(tag=tag), approve(RELEASE)])
