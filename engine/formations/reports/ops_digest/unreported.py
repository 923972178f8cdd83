"""Gathering what no digest has reported yet, and the gate that decides whether one is due.

A time alone cannot say: events share instants, arrive late and are dated in the future. So each
reported event is remembered, back to a horizon before which nothing is looked at. Both are rows,
and commit with the step. The watermark file is for scripts, and sets a new home's first horizon.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from pydantic import ValidationError

from engine.core import StepContext
from engine.formations.hooks import WORK_HOOKS
from engine.formations.missions.campaigns.ledger import ENDINGS, CampaignCompleted, CampaignEnded
from engine.formations.reports.ops_digest.intake import Intake
from engine.formations.reports.ops_digest.payloads import (
    OpsEvent,
    OpsObserved,
    reported_daily,
    reported_once,
)
from engine.formations.routine import write_report
from engine.formations.upkeep.reconcile.inspection import Category, WorkReconcileCompleted
from engine.gateways import disk
from engine.work import parking
from engine.work.allowance import Held, HeldBy
from engine.work.conditions import Conditions
from engine.work.health import ProviderUnavailable
from stores import events, marks, times
from stores.database import Tx
from stores.errors import SettingsError
from stores.events import Event
from stores.missions import initiatives
from stores.reports import reported
from stores.text import counted, dollars, one_line
from stores.work import items, sessions
from stores.work.items import Kind, State, WorkItem

Source: TypeAlias = Callable[[Tx, Conditions, datetime], Iterable[OpsEvent]]
"""Gives all that it knows of after a time. What has been reported is sifted out here."""
PRESSURE = 25
MOST_EVENTS = 2000
"""In one digest. Anomalies go first, then the oldest, and the rest wait for the next."""

OVERDUE_AFTER = timedelta(days=1)
IDLE_AFTER = timedelta(days=30)
_BATCH = 500
_GOOD_NEWS = CampaignCompleted.EVENT
"""It is told at once, and is no anomaly."""
_HORIZON = "ops_digest_horizon"
_FIRST_LOOK_BACK = timedelta(hours=24)
_MEMORY = timedelta(days=30)


def settlements(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    for _, event, filing in events.real_since(tx, [items.SETTLED], horizon):
        item = items.find(tx, filing.item_id) if filing.item_id else None
        state = event.payload.get("state")
        if item and not (state == State.LANDED and _is_routine(item)):
            since = "" if item.state == state else f"; now {item.state}"
            what = f"{item.project}: {one_line(item.objective, 80)}"
            summary = f"{what}: {event.payload.get('reason')} ({item.id}{since})"
            # A campaign carries its own failures forward, and escalates if it cannot.
            needs_owner = item.state == state and items.is_owed(tx, item)
            yield _ops_event(
                event, f"work_item_{state}", summary, needs_owner and not item.campaign
            )


def outages(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    """One that a digest ran into is told there. Told again, it would set off the next."""
    for _, event, filing in events.real_since(tx, [ProviderUnavailable.EVENT], horizon):
        if filing.item_id and not items.get(tx, filing.item_id).routine:
            reason = ProviderUnavailable.model_validate(event.payload).reason
            yield _ops_event(event, event.event_type, reason)


def campaign_endings(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    for logged in events.real_since(tx, [kind.EVENT for kind in ENDINGS], horizon):
        with suppress(ValidationError):  # An imported log may hold anything.
            yield ending_of(logged.event, CampaignEnded.model_validate(logged.event.payload))


def ending_of(event: Event, ended: CampaignEnded) -> OpsEvent:
    cycles = f"{counted(ended.cycles_completed, 'cycle')}, {ended.cycles_landed} landed"
    summary = f"{event.project}: {ended.campaign} ({cycles}): {ended.reason}".removesuffix(": ")
    return _ops_event(event, event.event_type, summary, event.event_type != _GOOD_NEWS)


def _is_routine(item: WorkItem) -> bool:
    """A digest, a validation, a campaign's planning: it is news only if it fails."""
    return item.kind is Kind.WORKFLOW and item.outcome.landed_commit is None


def _ops_event(event: Event, event_type: str, summary: str, anomaly: bool = True) -> OpsEvent:
    return OpsEvent(
        id=event.id,
        event_type=event_type,
        occurred_at=event.occurred_at,
        urgency="P1" if anomaly else "P2",
        summary=one_line(summary, 900),
        anomaly=anomaly,
    )


# These are states, which no event announces.


def low_disk(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    checkouts = (project.path for project in conditions.registry.projects if not project.skip)
    if shortage := disk.shortage([conditions.home.root, conditions.home.worktrees, *checkouts]):
        yield reported_daily("host_disk_low", "", shortage).but(urgency="P0")


def daily_caps(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    """Yesterday's too, since it may have been reached after that day's last digest."""
    limit, later = conditions.pacing.max_usd_per_day, 0.0
    for day in (times.today(), times.today() - timedelta(days=1)):
        spent = round(sessions.usd_since(tx, times.midnight(day)) - later, 9)
        if limit and spent >= limit:
            summary = f"daily spend cap reached on {day}: {dollars(spent)} of {dollars(limit)}"
            yield reported_once("spend_cap_reached", str(day), summary)
        later += spent


def item_caps(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    """A campaign that reaches its own cap escalates, and is reported for that."""
    for waiting in parking.parked(tx, conditions, WORK_HOOKS):
        item, held = waiting.item, waiting.obstacle
        if isinstance(held, Held) and held.cause is HeldBy.ITEM_CAP:
            summary = f"{item.project}: {one_line(item.objective, 80)}: {held.reason} ({item.id})"
            yield reported_once("spend_cap_reached", f"{item.id} {held.reason}", summary)


def neglected_initiatives(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    """Each summary counts the days, so it is reported again for every day that it lasts."""
    now = times.now()
    for initiative in initiatives.unfinished(tx):
        name = f"initiative {initiative.name}"
        for question in initiative.open_questions:
            if (waited := now - question.opened_at) > OVERDUE_AFTER:
                affected = ", ".join(question.members) or "the whole initiative"
                summary = (
                    f"{name}: unanswered for {counted(waited.days, 'day')}, for {affected}:"
                    f" {one_line(question.question, 300)}"
                )
                yield reported_once("initiative_question_overdue", summary, summary)
        # One with no known time of creation or activity is not called inactive.
        since = initiative.member_activity_at or initiative.created_at
        if since and now - since >= IDLE_AFTER:
            summary = f"{name}: no member activity for {(now - since).days} days"
            yield reported_once("initiative_inactive", summary, summary)


def last_reconciliation(tx: Tx, conditions: Conditions, horizon: datetime) -> Iterator[OpsEvent]:
    last = events.last_real(tx, WorkReconcileCompleted.EVENT)
    if last and last.occurred_at > horizon:
        yield from findings_of(
            WorkReconcileCompleted.model_validate(last.payload), last.occurred_at
        )


def findings_of(report: WorkReconcileCompleted, seen: datetime) -> Iterator[OpsEvent]:
    for found in report.findings:
        if found.category is not Category.INFORMATIONAL:
            about = f"{found.project}: {found.identity}"
            yield reported_once(
                f"reconcile_{found.category}", about, f"{about}: {found.detail}", seen
            )
    for error in report.errors:
        yield reported_once("reconcile_error", error, error, seen)


SOURCES: Sequence[Source] = (
    settlements,
    outages,
    campaign_endings,
    low_disk,
    daily_caps,
    item_caps,
    neglected_initiatives,
    last_reconciliation,
)


async def gather(step: StepContext, horizon: datetime, forced: OpsEvent | None) -> OpsObserved:
    settings, intake = Conditions.of(step.store), Intake(step.home.ops_intake, horizon)
    own = await step.read(lambda tx: [it for each in SOURCES for it in each(tx, settings, horizon)])
    pressing = [forced.but(anomaly=forced.event_type != _GOOD_NEWS)] if forced else []
    candidates = chain(pressing, own, intake.events())
    chosen: list[OpsEvent] = []
    deferred = 0
    while batch := await asyncio.to_thread(lambda: list(islice(candidates, _BATCH))):
        if news := await step.read(partial(only_news, candidates=batch)):
            ranked = await asyncio.to_thread(_ranked, [*chosen, *news])
            chosen, deferred = ranked[:MOST_EVENTS], deferred + len(ranked[MOST_EVENTS:])
    anomaly = any(event.anomaly for event in chosen)
    cannot_wait = anomaly or any(event.event_type == _GOOD_NEWS for event in chosen)
    newest = max((event.occurred_at for event in chosen), default=None)
    return OpsObserved(
        proceed=cannot_wait or len(chosen) >= PRESSURE,
        new_event_count=len(chosen),
        anomaly_present=anomaly,
        new_watermark=newest and min(newest, times.now()),
        events=tuple(chosen),
        deferred=deferred,
        unreadable=tuple(intake.unreadable.values()),
        forced=forced is not None,
    )


def only_news(tx: Tx, candidates: Iterable[OpsEvent]) -> list[OpsEvent]:
    return [event for event in candidates if not reported.has(tx, event.key)]


def _ranked(events: Sequence[OpsEvent]) -> list[OpsEvent]:
    distinct = {event.key: event for event in events}
    return sorted(distinct.values(), key=lambda event: (not event.anomaly, event.occurred_at))


def read_horizon(tx: Tx, watermark: Path) -> datetime:
    if (known := marks.get(tx, _HORIZON)) is not None:
        return datetime.fromtimestamp(known, UTC)
    written, now = _read(watermark), times.now()
    return min(written, now) if written else now - _FIRST_LOOK_BACK


def pin_horizon(tx: Tx, moment: datetime) -> None:
    """Even when the gate stays shut, or a slow trickle would slide out of the first day's view."""
    marks.put(tx, _HORIZON, moment.timestamp())


def carry_on_from(tx: Tx, theirs: Path, ours: Path) -> bool:
    """From where another home's digests stopped. Returns whether that widened the view."""
    moment, known, now = _read(theirs), marks.get(tx, _HORIZON), times.now()
    if moment is None:
        raise SettingsError(f"{theirs}: should hold one RFC 3339 time")
    moment = min(moment, now)
    # Once reported events have been forgotten, looking further back would repeat them.
    if known is not None and (known <= moment.timestamp() or known <= (now - _MEMORY).timestamp()):
        return False
    pin_horizon(tx, moment)
    if not ours.exists():
        advance_watermark(ours, moment)
    return True


def remember(tx: Tx, observed: OpsObserved, observed_at: datetime) -> None:
    reported.add(tx, {event.key: event.occurred_at for event in observed.events})
    moved = observed_at - _MEMORY
    if not observed.deferred and moved.timestamp() > (marks.get(tx, _HORIZON) or 0):
        pin_horizon(tx, moved)
        reported.forget_before(tx, moved)


def advance_watermark(watermark: Path, moment: datetime) -> None:
    write_report(watermark, times.rfc3339(max(moment, _read(watermark) or moment)) + "\n")


def _read(watermark: Path) -> datetime | None:
    with suppress(OSError, ValueError):
        return datetime.fromisoformat(watermark.read_text("utf-8-sig").strip()).astimezone(UTC)
    return None
