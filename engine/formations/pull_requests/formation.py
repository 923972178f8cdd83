from datetime import timedelta
from functools import partial

from engine.core import Mutator, Outcome, StepContext, Wait
from engine.formations.changes.payloads import ProjectChangesCommitted, ProjectChangesPushed
from engine.formations.formation import Formation
from engine.formations.pull_requests.payloads import PullRequestOpened, PullRequestSettled
from engine.formations.shared.payloads import TASK
from engine.formations.shared.polling import next_look
from engine.formations.shared.salvage import record_disposition
from engine.formations.shared.settling import will_settle
from engine.landing.outcomes import Landing
from engine.landing.proposal import clear_up, fate_of
from engine.landing.workspace import Workspace
from engine.work import lifecycle, transitions
from stores.errors import FoundryError
from stores.events import Payload
from stores.work_item import Disposition, State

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
            will_settle(step, State.LANDED if merged else State.CANCELLED, summary),
        ]
        return Outcome(summary, [*await _news(space, payload, fate), settled], merged, changes)

    def simulate(self, payload: PullRequestOpened, step: StepContext) -> Outcome:
        return Outcome("would wait for the merge")


def _waiting(step: StepContext, reason: str) -> Wait:
    aside = partial(lifecycle.change, item_id=step.item.id, transition=transitions.step_aside)
    return Wait(reason, next_look(step, _LONGEST_PAUSE), [aside])


async def _news(space: Workspace, opened: PullRequestOpened, fate: Landing) -> list[Payload]:
    """What the change would have announced by landing directly."""
    if fate.commit is None or opened.workflow == TASK:
        return []
    message = await space.repository.message_of(fate.commit)
    committed = ProjectChangesCommitted(
        workflow=opened.workflow, cve=opened.cve, message=message, commit=fate.tip
    )
    return [committed, ProjectChangesPushed(**dict(committed))]


PULL_REQUESTS = Formation([AwaitPullRequest()])
