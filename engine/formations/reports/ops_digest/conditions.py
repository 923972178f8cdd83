"""Anomalies that no event announces, because they are states: a low disk, a cap, a finding."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from engine.formations.hooks import WORK_HOOKS
from engine.formations.reports.ops_digest.payloads import OpsEvent
from engine.formations.upkeep.reconcile.inspection import Category, WorkReconcileCompleted
from engine.gateways import disk
from engine.work import parking
from engine.work.allowance import Held, HeldBy
from engine.work.conditions import Conditions
from stores import events, times
from stores.database import Tx
from stores.missions import initiatives
from stores.text import counted, digest, dollars, one_line
from stores.work import sessions

OVERDUE_AFTER = timedelta(days=1)
IDLE_AFTER = timedelta(days=30)


def reported_once(
    event_type: str, about: str, summary: str, seen: datetime | None = None
) -> OpsEvent:
    """Reported once for each `about`, however often it is seen."""
    return OpsEvent(
        id=f"{event_type}:{digest(about)}",
        event_type=event_type,
        occurred_at=seen or times.now(),
        urgency="P1",
        summary=one_line(summary),
        anomaly=True,
        standing=True,
    )


def reported_daily(event_type: str, about: str, summary: str) -> OpsEvent:
    """Reported again each day that it lasts."""
    return reported_once(event_type, f"{about} {times.today()}", summary)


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
