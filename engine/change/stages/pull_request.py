"""Waiting for a person to merge or close what `landing: pr` has proposed."""

from datetime import timedelta
from functools import partial

from engine.change.ending import ending_of, landing_events
from engine.change.landing.outcomes import Landing
from engine.change.landing.pull_request import clean_up_merged, result_of
from engine.change.payloads import PullRequestOpened, PullRequestSettled
from engine.change.workspace import Workspace
from engine.core import Mutator, Outcome, StepContext, Wait
from engine.work import lifecycle, transitions
from engine.work.lifecycle import record_disposition, will_settle
from engine.work.recall import unsettled_with
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Payload
from stores.work.items import Disposition, LandBlocked, PullRequest, WorkItem

_LONGEST_PAUSE = timedelta(minutes=5)


class AwaitPullRequest(Mutator[PullRequestOpened]):
    """A merge can take days, so whatever else its item has to do comes first."""

    name = "Await Pull Request"
    needs_item = True
    runs_last = True

    async def run(self, payload: PullRequestOpened, step: StepContext) -> Outcome | Wait:
        space, proposed = await Workspace.of(step), payload.pull_request
        try:
            result = await result_of(space, proposed)
            if result is None:
                return _waiting(step, f"awaiting merge: {proposed.url}")
            tidy = partial(clean_up_merged, space, result.pull_request or proposed, result)
            disposition = await step.journal.once("clear-up", Disposition, tidy)
        except FoundryError as error:
            return _waiting(step, f"awaiting merge: {proposed.url} (cannot check: {error})")
        summary, merged = result.describe(space.run.project.branch), result.commit is not None
        settled = PullRequestSettled(
            workflow=payload.workflow, pull_request=proposed, merged=merged, landing=result
        )
        changes = [
            record_disposition(step.item.id, disposition),
            will_settle(step, ending_of(result).state, summary),
        ]
        return Outcome(
            summary, [*await _landing_events(space, payload, result), settled], merged, changes
        )

    def simulate(self, payload: PullRequestOpened, step: StepContext) -> Outcome:
        return Outcome("would wait for the merge")


def _waiting(step: StepContext, reason: str) -> Wait:
    aside = partial(lifecycle.change, item_id=step.item.id, transition=transitions.step_aside)
    return Wait(reason, step.next_look(_LONGEST_PAUSE), [aside])


async def _landing_events(
    space: Workspace, opened: PullRequestOpened, result: Landing
) -> list[Payload]:
    """What the change would have announced by landing directly."""
    if result.commit is None or space.policy.ends_with_verdict:
        return []
    message = await space.repository.message_of(result.commit)
    return landing_events(space, result, opened.cve, message)


def awaits_merge(item: WorkItem) -> bool:
    return item.outcome.land_blocked == LandBlocked.AWAITING_MERGE


def awaiting_merge(tx: Tx, besides: WorkItem) -> dict[str, PullRequest]:
    """The project's open pull requests, by the workflow that made them."""
    return {
        opened.workflow: opened.pull_request
        for item, opened in unsettled_with(tx, PullRequestOpened, besides)
        if awaits_merge(item)
    }
