import asyncio
from datetime import datetime
from functools import partial
from pathlib import Path

from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.payloads import MajorUpgradesPlanned
from engine.formations.nightly import sections
from engine.formations.nightly.night import recollect
from engine.formations.nightly.payloads import (
    MaintenanceSummaryRequested,
    MaintenanceSummaryWritten,
)
from engine.work.recall import recall_cause
from stores.files import write_atomically
from stores.work_item import State


class GenerateSummary(Observer[MajorUpgradesPlanned]):
    name = "Generate Summary"
    sinks_on = (MajorUpgradesPlanned,)

    def accepts(self, payload: MajorUpgradesPlanned) -> bool:
        return not payload.review

    async def run(self, payload: MajorUpgradesPlanned, step: StepContext) -> Outcome:
        request = await recall_cause(step, MaintenanceSummaryRequested)
        night = await recollect(step, request, payload)
        done = MaintenanceSummaryWritten(
            headline=sections.headline(night),
            success=all(run.item.state is State.LANDED or run.awaits_merge for run in night.runs),
            markdown=sections.render(night),
            majors_to_dispatch=len(payload.to_dispatch),
        )
        warnings = sections.warnings(night)
        path = step.home.audits / "runs" / f"{night.began:%Y-%m-%d}" / "summary.md"
        if not step.dry_run:
            try:
                await step.journal.once("make-way", bool, partial(_keep_earlier, path))
                await asyncio.to_thread(write_atomically, path, done.markdown.encode())
                done = done.but(summary_path=path)
            except OSError as error:  # The alert still carries it.
                warnings.append(f"cannot write {path}: {error.strerror}")
        summary = done.headline + (f". WARNING: {', '.join(warnings)}" if warnings else "")
        return Outcome(summary, [done], done.success, output=done.markdown)


async def _keep_earlier(path: Path) -> bool:
    """A second cycle on one day must not erase the account of the first."""
    if existed := path.exists():
        written = datetime.fromtimestamp(path.stat().st_mtime).astimezone()
        path.rename(path.with_name(f"summary-{written:%H%M%S}.md"))
    return existed
