"""Setting off a digest at once, for what should not wait until the next is due."""

from functools import partial

from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.campaigns.ledger import ENDINGS, CampaignEnded
from engine.formations.ops_digest.conditions import findings_of
from engine.formations.ops_digest.happenings import ending_of
from engine.formations.ops_digest.news import unreported
from engine.formations.ops_digest.payloads import OpsDigestStarted, OpsEvent
from engine.formations.reconcile.payloads import WorkReconcileCompleted
from stores import events, items
from stores.database import Tx
from stores.errors import Refused
from stores.events import Throttle
from stores.items import ItemFilter
from stores.source import Source, SourceKind
from stores.work_item import SYSTEM, Section, State

SENTINEL = Source(kind=SourceKind.SENTINEL, ref="ops-digest")
"""An early digest is paced as a scheduled one is, and is no part of the campaign that caused it."""


class SurfaceCampaignTerminal(Observer[CampaignEnded]):
    name = "Surface Campaign Terminal"
    sinks_on = ENDINGS

    async def run(self, payload: CampaignEnded, step: StepContext) -> Outcome:
        return await _surface(step, [ending_of(step.event, payload)])


class SurfaceFindings(Observer[WorkReconcileCompleted]):
    name = "Surface Findings"
    sinks_on = (WorkReconcileCompleted,)

    async def run(self, payload: WorkReconcileCompleted, step: StepContext) -> Outcome:
        return await _surface(step, list(findings_of(payload, step.event.occurred_at)))


async def _surface(step: StepContext, anomalies: list[OpsEvent]) -> Outcome:
    news = await step.read(partial(unreported, candidates=anomalies))
    if not news:
        return Outcome("nothing new for the ops digest")
    started = OpsDigestStarted(event_count=len(news), forced_event=news[0])
    return Outcome(
        "queued an ops digest",
        [Emit(started, SYSTEM, SENTINEL)],
        changes=[_require_only_one_queued],
        otherwise=Outcome("the ops digest that is already queued will report it"),
    )


def _require_only_one_queued(tx: Tx) -> None:
    """Checked as the step commits, so that two endings at once queue one digest."""
    queued = items.in_section(tx, Section.QUEUED, ItemFilter(SYSTEM, (State.QUEUED,)))
    roots = (events.get(tx, item.root_event_id) for item in queued if not item.not_before)
    kinds = [(root.event_type, root.throttle) for root in roots]
    if kinds.count((OpsDigestStarted.EVENT, Throttle.FULL)) > 1:
        raise Refused("an ops digest is already queued")
