"""Landing preserved work, and reverting a landing. The owner is the reviewer; gates still apply."""

from functools import partial

from engine.change.routing import submit
from engine.change.stages.prepare import in_progress, prepare
from engine.core import Change, Mutator, Outcome, StepContext
from engine.formations.tasks.payloads import BY_OWNER, LandingRequested, RevertRequested
from engine.gateways.git import Conflict
from engine.landing.message import commit_message
from engine.landing.replay import continue_from, find_preserved
from engine.landing.workspace import Workspace
from stores.errors import FoundryError


class PrepareOwnersChange(Mutator[LandingRequested | RevertRequested]):
    name = "Prepare Owner's Change"
    sinks_on = (LandingRequested, RevertRequested)
    needs_item = True

    async def run(self, payload: LandingRequested | RevertRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        repository, base = space.repository, space.run.base
        if isinstance(payload, LandingRequested):
            space = await prepare(space, partial(continue_from, payload.base_ref))
            tip = await find_preserved(repository, payload.base_ref, fetch=False)
            space = space.but(rebased=not await repository.contains(str(tip), base))
        else:
            space = await prepare(space, partial(_undo, payload))
        tree, commit = await repository.tree_of(space.commit), base
        if tree != await repository.tree_of(base):
            message = commit_message(await repository.message_of(space.commit), step.item.id)
            commit = await repository.record_commit(tree, base, message)
        space = space.but(commit=commit)
        return _ready(
            space.run.has_work, space.run.target_in_words, changes=[space.saved, in_progress(space)]
        )

    def simulate(self, payload: LandingRequested | RevertRequested, step: StepContext) -> Outcome:
        return _ready(False, "trunk", changes=[])


def _ready(changed: bool, target: str, changes: list[Change]) -> Outcome:
    summary = f"applied to {target}" if changed else f"it changes nothing on {target}"
    return Outcome(summary, [submit(BY_OWNER, summary, changed)], changes=changes)


async def _undo(request: RevertRequested, space: Workspace) -> str:
    repository, base = space.repository, space.run.base
    for landed in (request.commit, *reversed(request.earlier_commits)):
        commit = await repository.resolve(landed)
        if commit is None or not await repository.contains(base, commit):
            raise FoundryError(f"{landed[:12]} is no longer on trunk, so it cannot be reverted.")
        try:
            tree = await space.worktree.apply(commit, backwards=True)
        except Conflict as conflict:
            raise FoundryError(
                f"Reverting {commit[:12]} {conflict}. Resume this item to have an agent do it."
            ) from None
    return await repository.record_commit(tree, base, request.objective)
