"""The end of every change: its worktree goes, its work is landed or kept, and that is reported.

A change with a verdict settles its item, and is reported by `task_run_completed`. Any other is
reported by `change_concluded` to its formation, which may have more to do.
"""

from dataclasses import replace
from functools import partial

from engine.change.following.revision import end_revision
from engine.change.landing.outcomes import BLAMELESS, Landing
from engine.change.payloads import (
    ChangeConcluded,
    ChangeEnded,
    ProjectChangesCommitted,
    ProjectChangesPushed,
    PullRequestOpened,
    TaskRunCompleted,
)
from engine.change.pipeline import Ending
from engine.change.requests import REVIEWED
from engine.change.verdict import Tag, Verdict, summarise
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.core import Change, Observer, Outcome, StepContext
from engine.work import lifecycle, transitions
from engine.work.lifecycle import record_disposition, will_settle
from stores import times
from stores.events import Payload
from stores.work.items import Disposition, LandBlocked, State


def ending_of(landing: Landing) -> Ending:
    match landing.blocked:
        case None:
            return Ending.LANDED if landing.commit else Ending.UNCHANGED
        case LandBlocked.AWAITING_MERGE:
            return Ending.PROPOSED
        case LandBlocked.PULL_REQUEST_CLOSED:
            return Ending.DECLINED
    return Ending.WITHHELD


async def end(space: Workspace, ended: ChangeEnded, verdict: Verdict | None = None) -> Outcome:
    space, landing = replace(space, run=space.run.without_markers), ended.landing
    if space.run.revision:
        why = ended.summary or (verdict.explanation if verdict else "")
        return await end_revision(space, landing, why)
    disposition = (await clean_up(space, landing)).but(
        land_blocked=landing and landing.blocked, pull_request=landing and landing.pull_request
    )
    if verdict is None:
        return await _report_to_formation(space, ended, disposition)
    return report_verdict(space, verdict, ended.ending, landing, disposition)


class ConcludeChange(Observer[ChangeEnded]):
    """Not a mutator, since even a dry run has a worktree to clean up."""

    name = "Conclude Change"
    needs_item = True

    async def run(self, payload: ChangeEnded, step: StepContext) -> Outcome:
        return await end(await Workspace.of(step), payload)


async def _report_to_formation(
    space: Workspace, ended: ChangeEnded, disposition: Disposition
) -> Outcome:
    step, landing, kept = space.step, ended.landing, disposition.preservation_ref
    commit = disposition.landed_commit or (kept and space.commit)
    message = await space.repository.message_of(commit) if commit else ""
    news: list[Payload] = []
    if landing and landing.awaited:
        opened = landing.awaited
        news = [PullRequestOpened(workflow=ended.workflow, pull_request=opened, cve=ended.cve)]
    elif landing and landing.commit:
        news = landing_events(space, landing, ended.cve, message)
    concluded = ChangeConcluded(
        workflow=ended.workflow,
        ending=ended.ending,
        summary=ended.summary,
        subject=message.partition("\n")[0] or None,
        landed_commit=disposition.landed_commit,
        preservation_ref=kept,
    )
    # The owner is asked to review the whole item, and scripts know that by its first words.
    label = "" if ended.ending is Ending.NEEDS_REVIEW else f"{ended.workflow}: "
    changes = [
        space.saved,
        record_disposition(step.item.id, disposition),
        will_settle(step, ended.ending.state, label + ended.summary),
    ]
    summary = f"preserved on {kept}" if kept else ended.ending
    return Outcome(summary, [*news, concluded], changes=changes)


def landing_events(space: Workspace, landing: Landing, cve: str, message: str) -> list[Payload]:
    committed = ProjectChangesCommitted(
        workflow=space.policy.workflow, cve=cve, message=message, commit=landing.tip
    )
    if landing.pushed:
        return [committed, ProjectChangesPushed(**dict(committed))]
    return [committed.but(push_failure="push_failed" if space.project.actions.push else None)]


def report_verdict(
    space: Workspace,
    verdict: Verdict,
    ending: Ending,
    landing: Landing | None,
    disposition: Disposition,
) -> Outcome:
    step, run = space.step, space.run
    summary = summarise(verdict, landing, run.target)
    if landing and landing.awaited:  # It is reported again when the pull request settles.
        opened = PullRequestOpened(workflow=REVIEWED.workflow, pull_request=landing.awaited)
        noted = record_disposition(step.item.id, disposition.but(verdict=verdict.verdict))
        return Outcome(summary, [opened], changes=[space.saved, noted])
    completed = completion(verdict, landing, summary, disposition).but(
        uncommitted_artifacts=run.evidence, proof_evidence=run.proof, learning=run.learning
    )
    return Outcome(
        summary,
        [completed],
        success=completed.success or completed.landed,
        changes=[space.saved, settle(step, completed, ending.state, disposition)],
        output=run.commit_refusal or "",
    )


def completion(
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


def settle(
    step: StepContext, completed: TaskRunCompleted, state: State, disposition: Disposition
) -> Change:
    stopped = step.item.stop_requested and not completed.landed
    unreviewed = completed.verdict is Tag.RUNNER_ERROR and completed.land_blocked in BLAMELESS
    disposition = disposition.but(
        verdict=None if stopped or unreviewed else completed.verdict,
        land_blocked=completed.land_blocked,
        options=completed.options or (),
    )
    settled = partial(
        transitions.settle,
        state=state,
        reason=completed.summary,
        disposition=disposition,
        now=times.now(),
    )
    return partial(lifecycle.change, item_id=step.item.id, transition=settled)


def report_unfinished(step: StepContext, detail: str, code: str | None = None) -> Outcome:
    """For a change that should have had a verdict, and was stopped or broke down first."""
    completed = completion(Verdict.runner_error(detail), None, detail, step.item.outcome)
    if code in tuple(LandBlocked):
        completed = completed.but(land_blocked=LandBlocked(str(code)), summary=f"{code}: {detail}")
    state = State.FAILED
    if completed.landed:
        state, completed = State.LANDED, completed.but(summary=f"landed, and then {detail}")
    settlement = settle(step, completed, state, step.item.outcome)
    return Outcome(completed.summary, [completed], success=False, changes=[settlement])
