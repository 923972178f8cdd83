"""Waiting for the workflows that a release sets off."""

from datetime import timedelta

from engine.change.workspace import Workspace
from engine.core import Mutator, Outcome, StepContext, Wait
from engine.formations.formation import Formation
from engine.formations.shipping.pipelines import result
from engine.formations.shipping.pipelines.result import (
    ABSENT,
    IN_PROGRESS,
    SUCCESS,
    PipelineResult,
    result_of,
)
from engine.formations.shipping.releases.payloads import (
    ReleaseCompleted,
    ReleasePipelineCompleted,
    ReleaseRequested,
)
from engine.formations.shipping.releases.starting import CutRelease, ExecuteRelease
from engine.formations.shipping.releases.tagging import FollowReleaseChange, NameRelease, TagRelease
from engine.gateways.forges import Forge, ForgeError, NotSetUp, forge_for
from engine.work.lifecycle import will_settle
from stores.work.items import State

_TO_APPEAR = timedelta(minutes=3)
"""How long the forge gets to start a run for the tag."""
_NONE = PipelineResult("no_pipeline")


class WatchPipeline(Mutator[ReleaseCompleted]):
    name = "Watch Pipeline"
    needs_item = True

    def accepts(self, payload: ReleaseCompleted) -> bool:
        return payload.success

    async def run(self, payload: ReleaseCompleted, step: StepContext) -> Outcome | Wait:
        in_time, later = step.waited < result.LONGEST_WAIT, step.next_look(result.LONGEST_PAUSE)
        try:
            found = await _look(await Workspace.of(step), payload)
        except ForgeError as error:
            if in_time and not isinstance(error, NotSetUp):
                return Wait(f"watching the pipeline (cannot check: {error})", later)
            return _ended(step, payload, PipelineResult("unknown"), str(error))
        if found.conclusion == IN_PROGRESS and in_time:
            return Wait(f"watching {found}" if found.run else "watching for a run to start", later)
        late = ", after an hour" * (found.conclusion == IN_PROGRESS)
        return _ended(step, payload, found, f"{found}{late}")

    def simulate(self, payload: ReleaseCompleted, step: StepContext) -> Outcome:
        done = ReleasePipelineCompleted(status="success", dry_run=True)
        return Outcome("would watch the pipeline", [done])


async def _look(space: Workspace, release: ReleaseCompleted) -> PipelineResult:
    """The tag's runs decide. A tag that sets none off is judged by its commit's."""
    project, commit = space.project, str(release.commit)
    if not (release.pushed and project.repo):
        return _NONE
    forge = forge_for(project)
    expected = await _has_workflow(space, forge, commit)
    try:
        found = result_of(commit, await forge.runs(str(release.new_tag)))
    except ForgeError:
        if expected:
            raise
        return _NONE  # The repository need not be on a forge at all.
    if found.conclusion != ABSENT:
        return found
    if not expected:
        return _NONE
    if space.step.waited < _TO_APPEAR:
        return PipelineResult(IN_PROGRESS)
    return result_of(commit, await forge.runs(project.branch))


async def _has_workflow(space: Workspace, forge: Forge, commit: str) -> bool:
    """Errs towards yes: it looks only for the names of the triggers."""
    search = ("grep", "--quiet", "-wE", forge.tag_triggers, commit, "--", *forge.workflow_paths)
    return await space.repository.git.read_or_none(*search) is not None


def _ended(
    step: StepContext, release: ReleaseCompleted, found: PipelineResult, said: str
) -> Outcome:
    passed = found is _NONE or found.conclusion == SUCCESS
    done = ReleasePipelineCompleted(
        status="success" if passed else "failure",
        conclusion=found.conclusion,
        run_url=found.run.url if found.run else None,
        commit=release.commit,
    )
    if passed:
        return Outcome("no pipeline to watch" if found is _NONE else said, [done])
    summary = f"the pipeline of {release.new_tag} did not pass: {said}"
    return Outcome(summary, [done], False, [will_settle(step, State.FAILED, summary)])


RELEASES = Formation(
    blocks=[
        ExecuteRelease(),
        CutRelease(),
        NameRelease(),
        FollowReleaseChange(),
        TagRelease(),
        WatchPipeline(),
    ],
    requests=[ReleaseRequested],
)
