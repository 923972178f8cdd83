"""Acting on the verdict."""

from functools import partial

from engine.core import Change, Mutator, Observer, Outcome, StepContext
from engine.formations.pull_requests.payloads import PullRequestOpened, PullRequestSettled
from engine.formations.shared.payloads import TASK, CharterCheckCompleted, WorkSalvaged
from engine.formations.shared.recall import recall
from engine.formations.shared.salvage import record_disposition
from engine.formations.tasks.payloads import (
    ExecutionRequested,
    LandingRequested,
    TaskReviewed,
    TaskRunCompleted,
)
from engine.formations.tasks.request import request_of
from engine.formations.tasks.verdict import (
    Tag,
    Verdict,
    deserves_landing,
    state_for,
    summarise,
)
from engine.landing.clearance import withheld, withheld_though_allowed
from engine.landing.land import land, red_after_rebase
from engine.landing.outcomes import LandBlocked, Landing
from engine.landing.put_away import put_away
from engine.landing.workspace import Workspace
from engine.work import lifecycle, transitions
from stores import times
from stores.record import Record
from stores.work_item import DRY_RUN, Disposition, Kind, State

TASK_KINDS = (Kind.TASK, Kind.CAMPAIGN_CYCLE, Kind.MAJOR_UPGRADE)


class FinalizeTask(Mutator[TaskReviewed]):
    name = "Finalize Task"
    sinks_on = (TaskReviewed,)
    needs_item = True

    async def run(self, payload: TaskReviewed, step: StepContext) -> Outcome:
        space, verdict = await Workspace.of(step), payload.bare()
        # Decided once: a restart must not reopen the question halfway through a landing.
        decided = await step.journal.once("decide", _Decision, partial(_decide, space, verdict))
        landing = decided.instead
        if decided.land:
            space, landing = await land(space, verdict.remarks)
        disposition = await put_away(space, landing)
        if landing is None or landing.awaited is None:
            return _finished(space, verdict, landing, disposition)
        disposition = disposition.but(
            verdict=verdict.verdict, land_blocked=landing.blocked, pull_request=landing.awaited
        )
        return Outcome(
            summarise(verdict, landing, space.run.target),
            [PullRequestOpened(workflow=TASK, pull_request=landing.awaited)],
            changes=[space.saved, record_disposition(step.item.id, disposition)],
        )

    def simulate(self, payload: TaskReviewed, step: StepContext) -> Outcome:
        completed = _completion(payload.bare(), Landing(), DRY_RUN, Disposition())
        return Outcome(
            DRY_RUN, [completed], changes=[_settle(step, completed, State.LANDED, Disposition())]
        )


class FinishProposedTask(Observer[PullRequestSettled]):
    name = "Finish Proposed Task"
    sinks_on = (PullRequestSettled,)
    needs_item = True

    def accepts(self, payload: PullRequestSettled) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: PullRequestSettled, step: StepContext) -> Outcome:
        verdict = (await recall(step, TaskReviewed)).bare()
        return _finished(await Workspace.of(step), verdict, payload.landing, step.item.outcome)


def _finished(
    space: Workspace, verdict: Verdict, landing: Landing | None, disposition: Disposition
) -> Outcome:
    summary = summarise(verdict, landing, space.run.target)
    completed = _completion(verdict, landing, summary, disposition).but(
        uncommitted_artifacts=space.run.evidence,
        proof_evidence=space.run.proof,
        learning=space.run.learning,
    )
    settlement = _settle(space.step, completed, state_for(verdict, landing), disposition)
    return Outcome(
        summary,
        [completed],
        success=completed.success or completed.landed,
        changes=[space.saved, settlement],
        output=space.run.commit_refusal or "",
    )


class _Decision(Record):
    land: bool = False
    instead: Landing | None = None


async def _decide(space: Workspace, verdict: Verdict) -> _Decision:
    run = space.run
    request = await space.step.read(lambda tx: request_of(tx, space.step.item))
    if not deserves_landing(verdict, run.gates, whole=bool(run.onto)):
        if isinstance(request, LandingRequested) and verdict.verdict is Tag.COMPLETE:
            return _Decision(
                instead=red_after_rebase(run.gates, run.target_in_words, began_level=False)
            )
        return _Decision()
    if not run.has_work:
        return _Decision(instead=Landing() if verdict.verdict is Tag.COMPLETE else None)
    if isinstance(request, ExecutionRequested):
        instead = await withheld(space, asked=request.no_land)
    else:  # The owner has spoken already.
        instead = await withheld_though_allowed(space)
    return _Decision(land=instead is None, instead=instead)


class ReportUnfinishedTask(Observer[WorkSalvaged | CharterCheckCompleted]):
    """A task that never reached a verdict still ends in `task_run_completed`."""

    name = "Report Unfinished Task"
    sinks_on = (WorkSalvaged, CharterCheckCompleted)
    needs_item = True

    def accepts(self, payload: WorkSalvaged | CharterCheckCompleted) -> bool:
        if isinstance(payload, WorkSalvaged):
            return payload.kind in TASK_KINDS
        return payload.workflow == TASK and not payload.success

    async def run(
        self, payload: WorkSalvaged | CharterCheckCompleted, step: StepContext
    ) -> Outcome:
        detail = payload.detail if isinstance(payload, WorkSalvaged) else payload.guidance
        completed = _completion(Verdict.runner_error(detail), None, detail, step.item.outcome)
        if isinstance(payload, WorkSalvaged) and payload.code in tuple(LandBlocked):
            blocked = LandBlocked(str(payload.code))
            completed = completed.but(land_blocked=blocked, summary=f"{blocked}: {detail}")
        state = State.FAILED
        if completed.landed:
            state, completed = State.LANDED, completed.but(summary=f"landed, and then {detail}")
        settlement = _settle(step, completed, state, step.item.outcome)
        return Outcome(completed.summary, [completed], success=False, changes=[settlement])


def _completion(
    verdict: Verdict, landing: Landing | None, summary: str, disposition: Disposition
) -> TaskRunCompleted:
    return TaskRunCompleted(
        success=verdict.verdict is Tag.COMPLETE and landing is not None and not landing.blocked,
        landed=disposition.landed_commit is not None,
        summary=summary,
        preservation_ref=disposition.landed_commit or disposition.preservation_ref,
        land_blocked=landing.blocked if landing else None,
        trunk_arrivals=landing.arrivals if landing else (),
        **dict(verdict),
    )


def _settle(
    step: StepContext, completed: TaskRunCompleted, state: State, disposition: Disposition
) -> Change:
    disposition = disposition.but(
        verdict=None if step.item.stop_requested and not completed.landed else completed.verdict,
        land_blocked=completed.land_blocked,
        options=completed.options or (),
    )
    settle = partial(
        transitions.settle,
        state=state,
        reason=completed.summary,
        disposition=disposition,
        now=times.now(),
    )
    return partial(lifecycle.change, item_id=step.item.id, transition=settle)
