import asyncio

from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.nightly.payloads import MaintenanceSummaryRequested
from engine.formations.routine import todays_report, write_report
from engine.formations.triage.failures import failures_of
from engine.formations.triage.payloads import (
    MaintenanceTriageCompleted,
    MaintenanceTriageDigestWritten,
)
from engine.formations.triage.report import render
from engine.formations.triage.verdicts import weigh
from stores import times
from stores.errors import FoundryError
from stores.text import counted


class TriageMaintenance(Observer[MaintenanceSummaryRequested]):
    name = "Triage Maintenance"
    sinks_on = (MaintenanceSummaryRequested,)

    async def run(self, payload: MaintenanceSummaryRequested, step: StepContext) -> Outcome:
        runs = sorted(payload.item_ids.items())
        failures = await step.read(lambda tx: [it for run in runs for it in failures_of(tx, *run)])
        summary = f"{counted(len(failures), 'failure')} in {counted(len(runs), 'project')}"
        return Outcome(summary, [weigh(failures).but(skipped=not runs)])


class WriteTriageDigest(Observer[MaintenanceTriageCompleted]):
    name = "Write Triage Digest"
    sinks_on = (MaintenanceTriageCompleted,)

    def accepts(self, payload: MaintenanceTriageCompleted) -> bool:
        return not payload.skipped

    async def run(self, payload: MaintenanceTriageCompleted, step: StepContext) -> Outcome:
        path, markdown = todays_report(step.home.triage), render(times.today(), payload)
        written = MaintenanceTriageDigestWritten(**dict(payload))
        if step.dry_run:
            return Outcome(f"would write {path}", [written], output=markdown)
        try:
            await asyncio.to_thread(write_report, path, markdown)
        except FoundryError as error:  # Raising would drop the rest of the night's steps.
            return Outcome(str(error), [written.but(success=False)], success=False, output=markdown)
        return Outcome(f"wrote {path}", [written.but(digest_path=path)], output=markdown)


TRIAGE = Formation([TriageMaintenance(), WriteTriageDigest()])
