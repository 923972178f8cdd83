"""The last stage: trunk moves to the checked commit, unless that is for the owner to decide."""

from functools import partial

from engine.change import attempts
from engine.change.blame import flaky_note
from engine.change.ending import completion, end, ending_of, settle
from engine.change.following.pushing import push_revision
from engine.change.guards import hazards
from engine.change.guards.approval import weakened_by_repair, withheld
from engine.change.landing.land import Offer, Setback, land_alone, red_after_rebase, refused
from engine.change.landing.merge_queue import through_queue, withdraw
from engine.change.landing.outcomes import Landing
from engine.change.owner import Told, close_to_messages, unless_told
from engine.change.payloads import UNKNOWN, ChangeEnded, ChangeVerified, TaskReviewed
from engine.change.pipeline import Ending, Feedback, next_stage
from engine.change.routing import call_off, last_call, send_back
from engine.change.verdict import Tag, result_of
from engine.change.workspace import Workspace
from engine.change.worktree.conflicts import open_conflict
from engine.core import Mutator, Outcome, StepContext
from stores.record import Record
from stores.work.change_policy import Approval, Stage
from stores.work.items import DRY_RUN, Disposition, State


class LandChange(Mutator[ChangeVerified]):
    name = "Commit and Push"
    needs_item = True

    async def run(self, payload: ChangeVerified, step: StepContext) -> Outcome:
        landed = await _land(await Workspace.of(step), cve=payload.cve)
        if isinstance(landed, Outcome):
            return landed
        space, ended = landed
        success, said = ended.ending is not Ending.WITHHELD, space.run.commit_refusal or ""
        return Outcome(ended.summary, [ended], success, [space.saved], output=said)

    def simulate(self, payload: ChangeVerified, step: StepContext) -> Outcome:
        summary = "would make the change and land it"
        ended = ChangeEnded(workflow=payload.workflow, ending=Ending.UNCHANGED, summary=summary)
        return Outcome(summary, [ended])


class ActOnVerdict(Mutator[TaskReviewed]):
    """Lands and ends in one step, so that a stop cannot come between the two."""

    name = "Finalize Task"
    needs_item = True

    async def run(self, payload: TaskReviewed, step: StepContext) -> Outcome:
        space, verdict = await Workspace.of(step), payload.bare()
        policy, run = space.policy, space.run
        result = result_of(verdict, run, policy.lands_in_part)
        following = space.following(result)
        if isinstance(following, Ending):
            if sent_back := await last_call(space, result):
                return sent_back
            ended = ChangeEnded(workflow=policy.workflow, ending=following, summary="")
            if verdict.verdict is Tag.COMPLETE:  # It was sound until it met today's trunk.
                red = red_after_rebase(run.gates, run.target_in_words, began_level=False)
                ended = ended.but(landing=red)
        elif following is Stage.REPAIR and isinstance(result, Feedback):
            return await send_back(space, result)
        else:
            landed = await _land(space, remarks=verdict.remarks)
            if isinstance(landed, Outcome):
                return landed
            space, ended = landed
        return await end(space, ended, verdict)

    def simulate(self, payload: TaskReviewed, step: StepContext) -> Outcome:
        completed = completion(payload.bare(), Landing(), DRY_RUN, Disposition())
        settlement = settle(step, completed, State.LANDED, Disposition())
        return Outcome(DRY_RUN, [completed], changes=[settlement])


class _Decision(Record):
    instead: Landing | None = None


async def _land(
    space: Workspace, cve: str = UNKNOWN, remarks: str = ""
) -> tuple[Workspace, ChangeEnded] | Outcome:
    """An outcome sends it back to its agent."""
    try:
        return await _land_unless_told(space, cve, remarks)
    except Told:
        await withdraw(space, "its owner has written to its agent")
        return await call_off(space)


async def _land_unless_told(
    space: Workspace, cve: str, remarks: str
) -> tuple[Workspace, ChangeEnded] | Outcome:
    # Decided once: a restart must not reopen the question halfway through a landing.
    landing = (await space.step.journal.once("decide", _Decision, partial(_decide, space))).instead
    if landing is None:
        offer = await unless_told(space.step, _offer(space, remarks), urgent=False)
        assert offer.ended is not None
        arrivals = await space.repository.commits(space.run.base, offer.parent)
        space, landing = space.but(gates=offer.results), offer.ended.but(arrivals=tuple(arrivals))
        if landing.awaited:  # Its branch must be the one that origin has.
            space = space.but(base=offer.parent, commit=offer.candidate)
        if offer.setback and (sent_back := await _repair_on_trunk(space, offer, offer.setback)):
            return sent_back
    await close_to_messages(space.step)  # Also if it is to be kept, or had nothing to land.
    landing = landing.but(note="; ".join(filter(None, [landing.note, await flaky_note(space)])))
    return space, ChangeEnded(
        workflow=space.policy.workflow,
        ending=ending_of(landing),
        summary=landing.describe(space.run.target),
        landing=landing,
        cve=cve,
    )


async def _offer(space: Workspace, remarks: str) -> Offer:
    if space.run.revision:
        return await push_revision(space, space.run.revision)
    return await (through_queue if space.policy.merge_queue else land_alone)(space, remarks)


async def _repair_on_trunk(space: Workspace, offer: Offer, setback: Setback) -> Outcome | None:
    """A formation's own retries are for its agent's faults, so only the owner's repairs count."""
    policy, result = space.policy.but(retries=0), setback.result
    following = next_stage(policy, space.run.attempts, result, space.run.free_attempts)
    if following is not Stage.REPAIR or not isinstance(result, Feedback):
        return None
    space = space.but(title=await space.repository.message_of(space.commit))
    if setback.conflict:
        space = await attempts.keep(space)  # Before the markers take its place.
        return await send_back(await open_conflict(space, setback.conflict), result)
    space = space.but(base=offer.parent, start=offer.candidate, commit=offer.candidate)
    await space.restore(space.commit)
    return await send_back(space, result)


async def _decide(space: Workspace) -> _Decision:
    run, approval = space.run, space.policy.approval
    if not run.has_work:
        return _Decision(instead=Landing())
    if run.commit_refusal is not None:
        return _Decision(instead=refused(run.commit_refusal))
    if approval is Approval.GIVEN:
        # The owner allowed the work as it was preserved, not what a hook or a fix adds to it.
        tripped = await hazards.tripped(space, allowed=run.start)
        return _Decision(instead=tripped or await weakened_by_repair(space))
    return _Decision(instead=await withheld(space, asked=approval is Approval.NEEDED))
