import asyncio
from functools import partial
from pathlib import Path

from engine.agents.commentary import Commentary, ask_for_commentary
from engine.agents.prompt import load_prompt
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.ops_digest import watermark
from engine.formations.ops_digest.news import PRESSURE, gather
from engine.formations.ops_digest.payloads import (
    OpsDigestCompleted,
    OpsDigestStarted,
    OpsObserved,
    OpsSummaryCompleted,
)
from engine.formations.ops_digest.report import added_to, render, tally
from engine.formations.ops_digest.surface import SurfaceCampaignTerminal, SurfaceFindings
from engine.formations.routine import (
    routine_ticket,
    supersede_failures,
    todays_report,
    write_report,
)
from engine.gateways.crash_points import crash_point
from engine.work.admission import WorkRoot
from stores import events, times
from stores.record import Record

_PROMPT = load_prompt(__file__, "summary.md")
_MOST_EVENTS_IN_PROMPT = 200
_TICKET = routine_ticket("Write the ops digest")


class ObserveEvents(Observer[OpsDigestStarted]):
    name = "Observe Events"
    sinks_on = (OpsDigestStarted,)

    async def run(self, payload: OpsDigestStarted, step: StepContext) -> Outcome:
        horizon = await step.read(partial(watermark.horizon, watermark=step.home.ops_watermark))
        observed = await gather(step, horizon, payload.forced_event)
        changes = [] if step.dry_run else [partial(watermark.pin, moment=horizon)]
        if observed.proceed:
            return Outcome(tally(observed), [observed], changes=changes)
        done = OpsDigestCompleted(success=True, skipped=True, event_count=observed.new_event_count)
        summary = f"not due: {tally(observed)}; it takes {PRESSURE}, or an anomaly"
        return Outcome(summary, [done], changes=changes)


class SummarizeEvents(Observer[OpsObserved]):
    name = "Summarize Events"
    sinks_on = (OpsObserved,)
    needs_item = True

    async def run(self, payload: OpsObserved, step: StepContext) -> Outcome:
        commentary = Commentary()
        # An early digest is mostly one line long, and a burst of them must not be paid for.
        if not payload.forced or payload.new_event_count >= PRESSURE:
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
    sinks_on = (OpsSummaryCompleted,)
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
                watermark.advance, step.home.ops_watermark, payload.new_watermark
            )
        changes = [
            partial(watermark.remember, observed=observed, observed_at=seen.occurred_at),
            partial(supersede_failures, succeeded=step.item),
        ]
        summary = f"{tally(observed)}, in {edition.path}"
        return Outcome(summary, [done.but(digest_path=edition.path)], changes=changes)


def _compose(folder: Path, digest: str) -> _Edition:
    path = todays_report(folder)
    earlier = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    return _Edition(path=path, content=added_to(earlier, times.today(), digest))


OPS_DIGEST = Formation(
    blocks=[
        ObserveEvents(),
        SummarizeEvents(),
        WriteOpsDigest(),
        SurfaceCampaignTerminal(),
        SurfaceFindings(),
    ],
    span_openers=[OpsDigestStarted],
    work_roots={OpsDigestStarted: WorkRoot(lambda _: _TICKET, independent=True)},
)
