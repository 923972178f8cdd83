"""What Foundry's own log has for the digest."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from engine.formations.campaigns.ledger import ENDINGS, CampaignEnded
from engine.formations.ops_digest.payloads import OpsEvent
from engine.work.conditions import Conditions
from engine.work.health import ProviderUnavailable
from stores import events, item_events, items
from stores.database import Tx
from stores.events import Event
from stores.text import counted, one_line
from stores.work_item import Kind, Section, State, WorkItem


def settlements(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    for _, event, filing in events.in_earnest_since(tx, [item_events.SETTLED], horizon):
        item = items.find(tx, filing.item_id) if filing.item_id else None
        state = event.payload.get("state")
        if item and not (state == State.LANDED and _is_chore(item)):
            since = "" if item.state == state else f"; now {item.state}"
            what = f"{item.project}: {one_line(item.objective, 80)}"
            summary = f"{what}: {event.payload.get('reason')} ({item.id}{since})"
            # A campaign carries its own failures forward, and escalates if it cannot.
            needs_owner = item.state == state and item.state.section is Section.OPEN
            yield _happening(
                event, f"work_item_{state}", summary, needs_owner and not item.campaign
            )


def outages(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    """One that a digest ran into is told there. Told again, it would set off the next."""
    for _, event, filing in events.in_earnest_since(tx, [ProviderUnavailable.EVENT], horizon):
        if filing.item_id and not items.get(tx, filing.item_id).routine:
            reason = ProviderUnavailable.model_validate(event.payload).reason
            yield _happening(event, event.event_type, reason)


def campaign_endings(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    for logged in events.in_earnest_since(tx, [kind.EVENT for kind in ENDINGS], horizon):
        with suppress(ValidationError):  # An imported log may hold anything.
            yield ending_of(logged.event, CampaignEnded.model_validate(logged.event.payload))


def ending_of(event: Event, ended: CampaignEnded) -> OpsEvent:
    cycles = f"{counted(ended.cycles_completed, 'cycle')}, {ended.cycles_landed} landed"
    summary = f"{event.project}: {ended.campaign} ({cycles}): {ended.reason}".removesuffix(": ")
    return _happening(event, event.event_type, summary)


def _is_chore(item: WorkItem) -> bool:
    """A digest, a validation, a campaign's planning: it is news only if it fails."""
    return item.kind is Kind.WORKFLOW and item.outcome.landed_commit is None


def _happening(event: Event, event_type: str, summary: str, anomaly: bool = True) -> OpsEvent:
    return OpsEvent(
        id=event.id,
        event_type=event_type,
        occurred_at=event.occurred_at,
        urgency="P1" if anomaly else "P2",
        summary=one_line(summary, 900),
        anomaly=anomaly,
    )
