"""Landing a verified change, and putting any change away."""

from functools import partial

from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.changes.payloads import (
    ChangeConcluded,
    ChangeEnded,
    ChangeVerified,
    Ending,
    ProjectChangesCommitted,
    ProjectChangesPushed,
)
from engine.formations.pull_requests.payloads import PullRequestOpened
from engine.formations.shared.salvage import record_disposition
from engine.formations.shared.settling import will_settle
from engine.landing.clearance import withheld
from engine.landing.land import land
from engine.landing.outcomes import Landing
from engine.landing.put_away import put_away
from engine.landing.workspace import Workspace
from stores.events import Payload
from stores.record import Record


class _Clearance(Record):
    instead: Landing | None = None


class CommitAndPush(Mutator[ChangeVerified]):
    name = "Commit and Push"
    sinks_on = (ChangeVerified,)
    needs_item = True

    async def run(self, payload: ChangeVerified, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        # Decided once: a restart must not reopen the question halfway through a landing.
        landing = (await step.journal.once("decide", _Clearance, partial(_clear, space))).instead
        if landing is None:
            space, landing = await land(space)
        ended = ChangeEnded(
            workflow=payload.workflow,
            ending=_ending(landing),
            summary=landing.describe(space.run.project.branch),
            landing=landing,
            cve=payload.cve,
        )
        said = space.run.commit_refusal or ""
        success = ended.ending is not Ending.WITHHELD
        return Outcome(ended.summary, [ended], success, [space.saved], output=said)

    def simulate(self, payload: ChangeVerified, step: StepContext) -> Outcome:
        summary = "would make the change and land it"
        ended = ChangeEnded(workflow=payload.workflow, ending=Ending.UNCHANGED, summary=summary)
        return Outcome(summary, [ended])


def _ending(landing: Landing) -> Ending:
    if landing.blocked:
        return Ending.PROPOSED if landing.awaited else Ending.WITHHELD
    return Ending.LANDED if landing.commit else Ending.UNCHANGED


async def _clear(space: Workspace) -> _Clearance:
    return _Clearance(instead=await withheld(space) if space.run.has_work else Landing())


class ConcludeChange(Observer[ChangeEnded]):
    """Not a mutator, since even a dry run has a worktree to put away."""

    name = "Conclude Change"
    sinks_on = (ChangeEnded,)
    needs_item = True

    async def run(self, payload: ChangeEnded, step: StepContext) -> Outcome:
        space, landing = await Workspace.of(step), payload.landing
        disposition = await put_away(space, landing)
        disposition = disposition.but(
            land_blocked=landing and landing.blocked, pull_request=landing and landing.pull_request
        )
        commit = disposition.landed_commit or (disposition.preservation_ref and space.commit)
        message = await space.repository.message_of(commit) if commit else ""
        concluded = ChangeConcluded(
            workflow=payload.workflow,
            ending=payload.ending,
            summary=payload.summary,
            subject=message.partition("\n")[0] or None,
            landed_commit=disposition.landed_commit,
            preservation_ref=disposition.preservation_ref,
        )
        changes = [
            record_disposition(step.item.id, disposition),
            will_settle(step, payload.ending.state, _reason(concluded)),
        ]
        kept = disposition.preservation_ref
        summary = f"preserved on {kept}" if kept else payload.ending
        return Outcome(summary, [*_news(space, payload, message), concluded], changes=changes)


def _reason(change: ChangeConcluded) -> str:
    # The owner is asked to review the whole item, and scripts know that by its first words.
    if change.ending is Ending.NEEDS_REVIEW:
        return change.summary
    return f"{change.workflow}: {change.summary}"


def _news(space: Workspace, ended: ChangeEnded, message: str) -> list[Payload]:
    landing = ended.landing
    if landing and landing.awaited:
        return [
            PullRequestOpened(workflow=ended.workflow, pull_request=landing.awaited, cve=ended.cve)
        ]
    if landing is None or landing.commit is None:
        return []
    committed = ProjectChangesCommitted(
        workflow=ended.workflow, cve=ended.cve, message=message, commit=landing.commit
    )
    if landing.pushed:
        return [committed, ProjectChangesPushed(**dict(committed))]
    return [committed.but(push_failure="push_failed" if space.project.actions.push else None)]
