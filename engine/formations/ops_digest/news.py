"""Gathering what no digest has reported yet, and the gate that decides whether one is due."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import TypeAlias

from engine.core import StepContext
from engine.formations.ops_digest import conditions, happenings
from engine.formations.ops_digest.intake import Intake
from engine.formations.ops_digest.payloads import OpsEvent, OpsObserved
from engine.work.conditions import Conditions
from stores import reported, times
from stores.database import Tx

Source: TypeAlias = Callable[[Tx, Conditions, datetime], Iterable[OpsEvent]]
"""Gives all that it knows of after a time. What has been reported is sifted out here."""

SOURCES: Sequence[Source] = (
    happenings.settlements,
    happenings.outages,
    happenings.campaign_endings,
    conditions.low_disk,
    conditions.daily_caps,
    conditions.item_caps,
    conditions.neglected_initiatives,
    conditions.last_reconciliation,
)
PRESSURE = 25
MOST_EVENTS = 2000
"""In one digest. Anomalies go first, then the oldest, and the rest wait for the next."""

_BATCH = 500


async def gather(step: StepContext, horizon: datetime, forced: OpsEvent | None) -> OpsObserved:
    settings, intake = Conditions.of(step.store), Intake(step.home.ops_intake, horizon)
    own = await step.read(lambda tx: [it for each in SOURCES for it in each(tx, settings, horizon)])
    candidates = chain([forced.but(anomaly=True)] if forced else [], own, intake.events())
    chosen: list[OpsEvent] = []
    deferred = 0
    while batch := await asyncio.to_thread(lambda: list(islice(candidates, _BATCH))):
        if news := await step.read(partial(unreported, candidates=batch)):
            ranked = await asyncio.to_thread(_ranked, [*chosen, *news])
            chosen, deferred = ranked[:MOST_EVENTS], deferred + len(ranked[MOST_EVENTS:])
    anomaly = any(event.anomaly for event in chosen)
    newest = max((event.occurred_at for event in chosen), default=None)
    return OpsObserved(
        proceed=anomaly or len(chosen) >= PRESSURE,
        new_event_count=len(chosen),
        anomaly_present=anomaly,
        new_watermark=newest and min(newest, times.now()),
        events=tuple(chosen),
        deferred=deferred,
        unreadable=tuple(intake.unreadable.values()),
        forced=forced is not None,
    )


def unreported(tx: Tx, candidates: Iterable[OpsEvent]) -> list[OpsEvent]:
    return [event for event in candidates if not reported.has(tx, event.key)]


def _ranked(events: Sequence[OpsEvent]) -> list[OpsEvent]:
    distinct = {event.key: event for event in events}
    return sorted(distinct.values(), key=lambda event: (not event.anomaly, event.occurred_at))
