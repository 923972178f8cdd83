"""Waiting for a person to merge or close what `landing: pr` has proposed."""

from datetime import timedelta
from functools import partial

from engine.change.ending import ending_of, landing_news
from engine.change.payloads import (
    PullRequestOpened,
    PullRequestSettled,
)
from engine.core import Mutator, Outcome, StepContext, Wait
from engine.landing.outcomes import LandBlocked, Landing
from engine.landing.proposal import clear_up, fate_of
from engine.landing.workspace import Workspace
from engine.work import lifecycle, transitions
from engine.work.recall import unsettled_with
from engine.work.settlement import record_disposition, will_settle
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Payload
from stores.work_item import Disposition, PullRequest, WorkItem

_LONGEST_PAUSE = timedelta(minutes=5)


class AwaitPullRequest(Mutator[PullRequestOpened]):
    """A merge can take days, so whatever else its item has to do comes first."""

    name = "Await Pull Request"
    sinks_on = (PullRequestOpened,)
    needs_item = True
    runs_last = True

    async def run(self, payload: PullRequestOpened, step: StepContext) -> Outcome | Wait:
        space, proposed = await Workspace.of(step), payload.pull_request
        try:
            fate = await fate_of(space, proposed)
            if fate is None:
                return _waiting(step, f"awaiting merge: {proposed.url}")
            tidy = partial(clear_up, space, fate.pull_request or proposed, fate)
            disposition = await step.journal.once("clear-up", Disposition, tidy)
        except FoundryError as error:
            return _waiting(step, f"awaiting merge: {proposed.url} (cannot check: {error})")
        summary, merged = fate.describe(space.run.project.branch), fate.commit is not None
        settled = PullRequestSettled(
            workflow=payload.workflow, pull_request=proposed, merged=merged, landing=fate
        )
        changes = [
            record_disposition(step.item.id, disposition),
            will_settle(step, ending_of(fate).state, summary),
        ]
        return Outcome(summary, [*await _news(space, payload, fate), settled], merged, changes)

    def simulate(self, payload: PullRequestOpened, step: StepContext) -> Outcome:
        return Outcome("would wait for the merge")


def _waiting(step: StepContext, reason: str) -> Wait:
    aside = partial(lifecycle.change, item_id=step.item.id, transition=transitions.step_aside)
    return Wait(reason, step.next_look(_LONGEST_PAUSE), [aside])


async def _news(space: Workspace, opened: PullRequestOpened, fate: Landing) -> list[Payload]:
    """What the change would have announced by landing directly."""
    if fate.commit is None or space.policy.ends_with_verdict:
        return []
    message = await space.repository.message_of(fate.commit)
    return landing_news(space, fate, opened.cve, message)


def awaits_merge(item: WorkItem) -> bool:
    return item.outcome.land_blocked == LandBlocked.AWAITING_MERGE


def awaiting_merge(tx: Tx, besides: WorkItem) -> dict[str, PullRequest]:
    """The project's open pull requests, by the workflow that made them."""
    return {
        opened.workflow: opened.pull_request
        for item, opened in unsettled_with(tx, PullRequestOpened, besides)
        if awaits_merge(item)
    }
