"""Moving trunk to a checked commit, or to its clean and re-checked rebase."""

from collections.abc import Sequence
from functools import partial

from engine.change.blame import blame
from engine.change.gate_report import result_of_gates
from engine.change.gates import check, gates_for
from engine.change.guards.hazards import tripped_by_rebase
from engine.change.landing.outcomes import Landing
from engine.change.landing.own_commits import may_publish
from engine.change.landing.pull_request import (
    already_proposed,
    propose,
    require_no_earlier_proposal,
    trunk_on_origin,
    wait_for_forge,
)
from engine.change.landing.trunk import Trunk, how_to_follow
from engine.change.owner import begin_landing
from engine.change.pipeline import Feedback, Halted, StageResult
from engine.change.workspace import Workspace
from engine.change.worktree import conflicts
from engine.change.worktree.committing import commit_message, hook_timeout, make_commit
from engine.change.worktree.setup import set_up_again
from engine.gateways.forges import ForgeError, ForgeUnavailable
from engine.gateways.git import Conflict, GitError, Repository, addresses, checkout, origin
from stores.errors import FoundryError, Refused
from stores.record import Record
from stores.settings.gates import Gate
from stores.settings.registry import LandingMode
from stores.text import keep_end, storable
from stores.work.change_policy import Cause
from stores.work.items import LandBlocked
from stores.work.runs import TRAILER, GateResult, OpenConflict, failures

MOST_REBASES = 2


class _Progress(Record):
    """Either the landing has ended, or it goes on from `commit`."""

    ended: Landing | None = None
    commit: str = ""
    conflict: OpenConflict | None = None


class Setback(Record):
    """The newer trunk is what stopped it, and an agent might put that right there."""

    result: StageResult
    conflict: OpenConflict | None = None


class Offer(Record):
    """The commit on offer, the commit that it sits on, and its gate results."""

    candidate: str
    parent: str
    results: tuple[GateResult, ...]
    ended: Landing | None = None
    setback: Setback | None = None

    @classmethod
    def of(cls, space: Workspace) -> "Offer":
        return cls(candidate=space.commit, parent=space.run.base, results=space.run.gates)


async def land_alone(space: Workspace, remarks: str) -> Offer:
    """Where nothing else of Foundry's moves trunk meanwhile. `remarks` are for a pull request."""
    offer = Offer.of(space)
    for number in range(MOST_REBASES + 1):
        tried = await try_to_land(space, offer, remarks, str(number))
        if tried.ended:
            return offer.but(ended=tried.ended)
        if number < MOST_REBASES:
            offer = await rebase(space, offer, tried.commit, str(number))
            offer = offer if offer.ended else await gate(space, offer, str(number))
            offer = offer if offer.ended else await judge(space, offer, str(number))
            if offer.ended:
                return offer
    moved = blocked(LandBlocked.TRUNK_MOVED_REPEATEDLY, "trunk moved again after two rebases")
    return offer.but(parent=tried.commit, ended=moved)


async def try_to_land(space: Workspace, offer: Offer, remarks: str, label: str) -> _Progress:
    async def attempt() -> _Progress:
        try:
            if space.project.landing is LandingMode.PR:
                return await _propose(space, offer, remarks)
            if space.run.onto:
                return await _merge(space, offer.candidate, offer.parent)
            return await _try(space, offer.candidate, offer.parent)
        except Refused:
            raise
        except ForgeUnavailable as error:
            if space.project.forge is None:
                return _Progress(ended=blocked(LandBlocked.PULL_REQUEST_FAILED, str(error)))
            # What may have been pushed is this very commit, and not another rebase of the work.
            checked = space.but(base=offer.parent, commit=offer.candidate, gates=offer.results)
            raise wait_for_forge(checked, error) from None
        except ForgeError as error:
            return _Progress(ended=blocked(LandBlocked.PULL_REQUEST_FAILED, str(error)))
        except FoundryError as error:
            return _Progress(ended=blocked(LandBlocked.GIT_FAILED, str(error)))

    await space.step.say("landing")
    return await space.step.journal.once(f"land-{label}", _Progress, attempt)


async def rebase(space: Workspace, offer: Offer, onto: str, label: str) -> Offer:
    once = space.step.journal.once
    rebased = await once(f"rebase-{label}", _Progress, partial(_rebase, space, onto))
    if rebased.ended is None:
        return offer.but(parent=onto, candidate=rebased.commit)
    feedback = Feedback(Cause.CONFLICT, rebased.ended.note)
    setback = rebased.conflict and Setback(result=feedback, conflict=rebased.conflict)
    return offer.but(parent=onto, ended=rebased.ended, setback=setback)


async def gate(space: Workspace, offer: Offer, label: str, passed: Sequence[Offer] = ()) -> Offer:
    """A tree that is among those `passed`, by the same gates, is not gated again."""
    gates, broken = await gates_for(space, offer.parent, offer.candidate)
    required = [gate for gate in gates if gate.required]
    results = await _results_known(space.repository, offer, required, passed)
    if not results and (space.policy.merge_queue or space.policy.repairs):
        results = await set_up_again(space, offer.candidate, label)
    results = results or await check(space, required, offer.candidate, f"rebased-{label}")
    tripped = await tripped_by_rebase(space, offer.parent, offer.candidate)
    return offer.but(results=(*broken, *results), ended=tripped)


async def judge(space: Workspace, offer: Offer, label: str) -> Offer:
    """Ends an offer whose gates are red, unless they only flaked. Its parent must be trunk."""
    results = await blame(space, offer.results, offer.candidate, offer.parent, f"judge-{label}")
    run, offer, result = space.run, offer.but(results=results), result_of_gates(results)
    if isinstance(result, Halted) and result.blocked:
        return offer.but(ended=blocked(result.blocked, result.summary))
    red = red_after_rebase(offer.results, run.target_in_words, began_level=run.base_is_fresh)
    return offer.but(ended=red, setback=Setback(result=result)) if red else offer


async def _results_known(
    repository: Repository, offer: Offer, gates: Sequence[Gate], passed: Sequence[Offer]
) -> tuple[GateResult, ...]:
    for earlier in passed:
        green = {result.command for result in earlier.results if result.passed}
        same = not await repository.changed_paths(earlier.candidate, offer.candidate)
        if same and all(gate.command in green for gate in gates):
            return earlier.results
    return ()


async def _propose(space: Workspace, offer: Offer, remarks: str) -> _Progress:
    if proposed := await already_proposed(space):
        return _Progress(ended=proposed)
    await require_no_earlier_proposal(space)
    try:
        if await origin.fetch(space.repository, space.run.branch) != offer.candidate:
            # Sitting on origin's trunk, it cannot carry a commit of the owner's along.
            if (tip := await trunk_on_origin(space)) != offer.parent:
                return _Progress(commit=tip)
            await begin_landing(space)
            await push(space, space.repository, offer.candidate, space.run.branch)
    except GitError as error:
        return _Progress(ended=blocked(LandBlocked.PUSH_FAILED, error.output))
    return _Progress(ended=await propose(space, offer.candidate, offer.results, remarks))


def red_after_rebase(
    results: tuple[GateResult, ...], target: str, *, began_level: bool
) -> Landing | None:
    why = LandBlocked.STALE_BASE_GATES_FAILED
    if began_level:
        why = LandBlocked.TRUNK_MOVED_GATES_FAILED
    failed = failures(results)
    return blocked(why, f"rebased onto {target}, it fails {failed}") if failed else None


async def already_landed(space: Workspace) -> Landing | None:
    """For a run that was cut short: whether trunk has a commit with its trailer all the same."""
    if not space.run.has_work:
        return None
    trunk, trailer = await space.trunk(fetch=False), f"--grep=^{TRAILER}: {space.run.item_id}$"
    filters = [trailer, "--merges"] if space.run.onto else [trailer]
    for tip in filter(None, [trunk.remote, trunk.local]):
        for ours in await space.repository.commits(space.run.base, tip, *filters):
            return Landing(commit=ours.commit, pushed=tip == trunk.remote)
    return None


async def _merge(space: Workspace, candidate: str, parent: str) -> _Progress:
    """As `--no-ff` would. The merge has the very tree that was checked."""
    if merged := await already_landed(space):
        return _Progress(ended=merged)
    heading = space.step.item.objective.partition("\n")[0]
    message = commit_message(f"Merge {heading}", space.run.item_id)
    merge = await space.repository.record_merge(parent, candidate, message, hook_timeout(space))
    return await _try(space, merge, parent)


async def _try(space: Workspace, candidate: str, parent: str) -> _Progress:
    trunk = await space.trunk(fetch=True)
    if await trunk.holds(candidate):
        return _Progress(ended=await _finish(space, trunk, candidate, parent))
    if (newest := await trunk.newest()) != parent:
        return _Progress(commit=newest)
    if obstacle := await checkout.obstacle(space.repository, trunk.branch, candidate):
        return _Progress(ended=blocked(LandBlocked.CHECKOUT_NOT_READY, obstacle))
    if space.project.actions.push and trunk.unreachable is not None:
        return _Progress(ended=blocked(LandBlocked.PUSH_FAILED, trunk.unreachable))
    await begin_landing(space)
    return await _publish(space, trunk, candidate, parent)


async def _publish(space: Workspace, trunk: Trunk, candidate: str, parent: str) -> _Progress:
    """Push first: once origin has the commit it has landed, whatever happens here."""
    pushing = space.project.actions.push and not await _why_not_push(space, trunk, parent)
    complaint = ""
    try:
        if pushing:
            await push(space, trunk.repository, candidate, trunk.branch)
        else:
            await checkout.fast_forward(space.repository, trunk.branch, candidate)
    except GitError as error:
        trunk = await space.trunk(fetch=pushing)
        if not await trunk.holds_on_origin(candidate):  # The reply may be all that was lost.
            if (newest := await trunk.newest()) != parent:
                return _Progress(commit=newest)
            why = LandBlocked.PUSH_FAILED if pushing else _why_not_merged(error)
            return _Progress(ended=blocked(why, error.output))
        if pushing and len(await addresses.for_pushing(trunk.repository)) > 1:
            complaint = storable(f"one of its push URLs may lack it: {error.output}")
    trunk = await space.trunk(fetch=False)
    landing = await _finish(space, trunk, candidate, parent, pushed=pushing)
    return _Progress(ended=landing.but(note="; ".join(filter(None, [landing.note, complaint]))))


async def push(space: Workspace, repository: Repository, commit: str, branch: str) -> None:
    git, timeout = space.worktree.git, hook_timeout(space)
    await origin.push(repository, commit, branch, hooks=True, timeout=timeout, worktree=git)


async def _finish(
    space: Workspace, trunk: Trunk, commit: str, parent: str, pushed: bool = False
) -> Landing:
    if not pushed and not await trunk.holds_on_origin(commit):
        reason = space.project.actions.push and await _why_not_push(space, trunk, parent)
        return Landing(commit=commit, note=f"not pushed: {reason}" if reason else "")
    if not await trunk.holds_locally(commit):
        try:
            await checkout.fast_forward(space.repository, trunk.branch, commit)
        except GitError as error:
            note = f"your {trunk.branch} is still behind {space.repository.remote}: {error.output}"
            return Landing(commit=commit, pushed=True, note=storable(note))
    return Landing(commit=commit, pushed=True)


async def _why_not_push(space: Workspace, trunk: Trunk, parent: str) -> str | None:
    if not trunk.has_origin:
        advice = f". {how_to_follow(space.project, trunk.remotes)}" if trunk.remotes else ""
        return f"there is no {trunk.repository.remote}{advice}"
    if not await may_publish(space.step.store, space.project.name, trunk, parent):
        return f"{trunk.branch} has unpushed commits of yours, which Foundry does not publish"
    return None


def _why_not_merged(error: GitError) -> LandBlocked:
    in_the_way = any(sign in error.output for sign in ("overwritten", "index.lock", "checked out"))
    return LandBlocked.CHECKOUT_NOT_READY if in_the_way else LandBlocked.GIT_FAILED


async def _rebase(space: Workspace, onto: str) -> _Progress:
    repository, target = space.repository, space.run.target_in_words
    await space.restore(onto)
    try:
        tree = await space.worktree.apply(space.commit)
    except Conflict as conflict:
        fresh = space.run.base_is_fresh
        why = LandBlocked.TRUNK_MOVED_CONFLICT if fresh else LandBlocked.STALE_BASE_CONFLICT
        return _Progress(
            ended=blocked(why, f"rebasing onto {target} {conflict}"),
            conflict=await conflicts.describe(
                repository, conflict, work=space.commit, base=space.run.base, onto=onto, blocked=why
            ),
        )
    if tree == await repository.tree_of(onto):
        return _Progress(ended=Landing(note=f"{target} already has this change"))
    draft = await repository.record_commit(tree, onto, await repository.message_of(space.commit))
    committed = await make_commit(space, draft, onto)
    if committed.refusal is not None:
        return _Progress(ended=refused(committed.refusal))
    return _Progress(commit=committed.commit)


def refused(output: str) -> Landing:
    return blocked(LandBlocked.GIT_FAILED, f"the commit was refused: {keep_end(output, 520)}")


def blocked(why: LandBlocked, note: str) -> Landing:
    return Landing(blocked=why, note=storable(note))
