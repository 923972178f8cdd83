"""Writing the ops digest when it is due, or at once for what should not wait.

A day's file holds a section for each digest of that day.
"""

import asyncio
from collections import defaultdict
from datetime import datetime
from functools import partial
from pathlib import Path

from engine.agents.commentary import Commentary, ask_for_commentary
from engine.agents.prompt import load_prompt
from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.missions.campaigns.ledger import ENDINGS, CampaignEnded
from engine.formations.reports.ops_digest import unreported
from engine.formations.reports.ops_digest.payloads import (
    OpsDigestCompleted,
    OpsDigestStarted,
    OpsEvent,
    OpsObserved,
    OpsSummaryCompleted,
    Unreadable,
)
from engine.formations.routine import supersede_failures, todays_report, write_report
from engine.formations.upkeep.reconcile.inspection import WorkReconcileCompleted
from engine.gateways.crash_points import crash_point
from stores import events, times
from stores.database import Tx
from stores.errors import Refused
from stores.events import Throttle
from stores.formats.markdown import bullets, code, document, section, text
from stores.record import Record
from stores.text import counted, storable
from stores.work import items
from stores.work.items import SYSTEM, ItemFilter, Section, State
from stores.work.source import Source, SourceKind

SENTINEL = Source(kind=SourceKind.SENTINEL, ref="ops-digest")
"""An early digest is paced as a scheduled one is, and is no part of the campaign that caused it."""
_PROMPT = load_prompt(__file__, "summary.md")
_MOST_EVENTS_IN_PROMPT = 200


def tally(observed: OpsObserved) -> str:
    anomalies = sum(event.anomaly for event in observed.events)
    malformed = sum(file.lines for file in observed.unreadable)
    parts = [
        counted(observed.new_event_count, "operational event"),
        f"{anomalies} anomalous" if anomalies else "",
        f"{observed.deferred} more left for the next digest" if observed.deferred else "",
        f"{counted(malformed, 'malformed line')} skipped" if malformed else "",
    ]
    return ", ".join(filter(None, parts))


def render(now: datetime, observed: OpsObserved, commentary: Commentary) -> str:
    anomalies: list[str] = []
    by_domain: dict[str, list[str]] = defaultdict(list)
    for event in observed.events:
        (anomalies if event.anomaly else by_domain[_heading(event.domain)]).append(
            _line(event, now)
        )
    return section(
        f"{now:%H:%M %Z}",
        f"_{tally(observed)}._",
        commentary.warning,
        section("⚠ Anomalies", bullets(anomalies), level=3),
        commentary.to_section(level=3),
        *(section(text(name), bullets(by_domain[name]), level=3) for name in sorted(by_domain)),
        section("Malformed intake", bullets(map(_malformed, observed.unreadable)), level=3),
    )


def _heading(domain: str) -> str:
    return "AI" if domain.lower() == "ai" else domain[:1].upper() + domain[1:]


def _line(event: OpsEvent, now: datetime) -> str:
    local = event.occurred_at.astimezone()
    when = f"{local:%H:%M}" if local.date() == now.date() else f"{local:%Y-%m-%d %H:%M}"
    parts = [
        when + (" (dated in the future)" if local > now else ""),
        event.urgency and f"[{text(event.urgency)}]",
        code(event.event_type),
        event.client and f"for {text(event.client)}",
        event.summary and f"— {text(event.summary)}",
    ]
    return " ".join(filter(None, parts))


def _malformed(file: Unreadable) -> str:
    first = f"the first is line {file.first_line}: {text(file.cause)}"
    return f"{code(storable(str(file.path)))}: {counted(file.lines, 'line')}; {first}"


class SurfaceCampaignTerminal(Observer[CampaignEnded]):
    name = "Surface Campaign Terminal"
    sinks_on = ENDINGS

    async def run(self, payload: CampaignEnded, step: StepContext) -> Outcome:
        return await _surface(step, [unreported.ending_of(step.event, payload)])


class SurfaceFindings(Observer[WorkReconcileCompleted]):
    name = "Surface Findings"

    async def run(self, payload: WorkReconcileCompleted, step: StepContext) -> Outcome:
        return await _surface(step, list(unreported.findings_of(payload, step.event.occurred_at)))


async def _surface(step: StepContext, pressing: list[OpsEvent]) -> Outcome:
    news = await step.read(partial(unreported.only_news, candidates=pressing))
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


class ObserveEvents(Observer[OpsDigestStarted]):
    name = "Observe Events"

    async def run(self, payload: OpsDigestStarted, step: StepContext) -> Outcome:
        horizon = await step.read(
            partial(unreported.read_horizon, watermark=step.home.ops_watermark)
        )
        observed = await unreported.gather(step, horizon, payload.forced_event)
        changes = [] if step.dry_run else [partial(unreported.pin_horizon, moment=horizon)]
        if observed.proceed:
            return Outcome(tally(observed), [observed], changes=changes)
        done = OpsDigestCompleted(success=True, skipped=True, event_count=observed.new_event_count)
        summary = f"not due: {tally(observed)}; it takes {unreported.PRESSURE}, or an anomaly"
        return Outcome(summary, [done], changes=changes)


class SummarizeEvents(Observer[OpsObserved]):
    name = "Summarize Events"
    needs_item = True

    async def run(self, payload: OpsObserved, step: StepContext) -> Outcome:
        commentary = Commentary()
        # An early digest is mostly one line long, and a burst of them must not be paid for.
        if not payload.forced or payload.new_event_count >= unreported.PRESSURE:
            prompt = _PROMPT.render(events=payload.events, most=_MOST_EVENTS_IN_PROMPT)
            commentary = await ask_for_commentary(step, prompt)
        summary = OpsSummaryCompleted(
            markdown=render(times.now().astimezone(), payload, commentary),
            event_count=payload.new_event_count,
            new_watermark=payload.new_watermark,
        )
        return Outcome(f"composed{commentary.remark}", [summary], output=summary.markdown)


class _Edition(Record):
    path: Path
    content: str


class WriteOpsDigest(Observer[OpsSummaryCompleted]):
    name = "Write Ops Digest"
    needs_item = True

    async def run(self, payload: OpsSummaryCompleted, step: StepContext) -> Outcome:
        done = OpsDigestCompleted(success=True, skipped=False, event_count=payload.event_count)
        if step.dry_run:
            return Outcome(f"would add to {todays_report(step.home.ops_digests)}", [done])
        seen = await step.read(lambda tx: events.get(tx, str(step.event.causation_id)))
        observed = OpsObserved.model_validate(seen.payload)
        # The whole file is settled first, so that a replay writes the same one and adds nothing.
        compose = partial(asyncio.to_thread, _compose, step.home.ops_digests, payload.markdown)
        edition = await step.journal.once("compose", _Edition, compose)
        await step.pass_point_of_no_return()
        await asyncio.to_thread(write_report, edition.path, edition.content)
        crash_point("file: after")
        if payload.new_watermark:
            await asyncio.to_thread(
                unreported.advance_watermark, step.home.ops_watermark, payload.new_watermark
            )
        changes = [
            partial(unreported.remember, observed=observed, observed_at=seen.occurred_at),
            partial(supersede_failures, succeeded=step.item),
        ]
        summary = f"{tally(observed)}, in {edition.path}"
        return Outcome(summary, [done.but(digest_path=edition.path)], changes=changes)


def _compose(folder: Path, digest: str) -> _Edition:
    path = todays_report(folder)
    earlier = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    above = earlier.rstrip() or document(f"Ops Digest — {times.today()}").rstrip()
    return _Edition(path=path, content=f"{above}\n\n{digest}\n")


OPS_DIGEST = Formation(
    blocks=[
        ObserveEvents(),
        SummarizeEvents(),
        WriteOpsDigest(),
        SurfaceCampaignTerminal(),
        SurfaceFindings(),
    ],
    requests=[OpsDigestStarted],
)
