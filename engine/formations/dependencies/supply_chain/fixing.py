"""One project's auto-fixes. Each is a change of its own, so a rollback undoes no earlier one."""

from functools import partial

from engine.change.gate_file import trunk_gates
from engine.change.listening import CheckOwnChange, OnOwnChange
from engine.change.payloads import ChangeConcluded, ChangeEnded, GateVerificationCompleted
from engine.change.pipeline import Ending
from engine.change.routing import abandon, submit
from engine.change.stages.prepare import choose_base, in_progress
from engine.change.workspace import Workspace
from engine.core import Mutator, Observer, Outcome, StepContext
from engine.formations.dependencies.supply_chain.auditing import audit_commit
from engine.formations.dependencies.supply_chain.fix_draft import Abandoned, Draft, draft
from engine.formations.dependencies.supply_chain.fix_plan import FixAttempt, FixProgress
from engine.formations.dependencies.supply_chain.payloads import (
    AUTO_FIX,
    AutoFixCompleted,
    AutoFixRequested,
)
from engine.gateways.scanners.targets import find_targets
from engine.work.recall import recall
from stores.errors import FoundryError
from stores.events import Payload
from stores.reports.advisories import FixStatus
from stores.work.runs import failures


class AutoFixPlanned(Payload):
    EVENT = "auto_fix_planned"

    progress: FixProgress
    attempt: FixAttempt


class AutoFixTried(AutoFixPlanned):
    EVENT = "auto_fix_tried"

    draft: Draft | None = None
    if_rejected: FixStatus = FixStatus.ROLLED_BACK


class PlanAutoFix(Observer[AutoFixRequested]):
    name = "Plan Auto-Fix"

    async def run(self, payload: AutoFixRequested, step: StepContext) -> Outcome:
        space, scan = await Workspace.of(step), payload.scan
        progress, base = FixProgress(project=step.event.project, live=scan.findings), space.run.base
        if not any(gate.required for gate in await trunk_gates(space.repository, base)):
            return _completed(progress.skipping_the_rest("no required gate could verify a fix"))
        if scan.commit != base:
            scan = await audit_commit(space, base, base)
            remaining = {it.identity for it in scan.findings}
            gone = [it for it in progress.pending if it.identity not in remaining]
            why = f"not scanned: {scan.scan_error}" if scan.scan_error else "trunk no longer has it"
            progress = progress.decide(gone, FixStatus.SKIPPED, why).but(live=scan.findings)
        return await _go_on(space, progress)


class ApplyAutoFix(Mutator[AutoFixPlanned]):
    name = "Apply Auto-Fix"
    needs_item = True

    async def run(self, payload: AutoFixPlanned, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        make = partial(draft, space, payload.progress, payload.attempt)
        try:
            made = await step.journal.once("draft", Draft, make)
        except Abandoned as abandoned:
            return _abandon(payload, abandoned)
        space = space.but(start=space.run.base, commit=made.commit, provided=made.provided)
        done = submit(AUTO_FIX, f"made {_name(payload.attempt)}")
        emits = [AutoFixTried(**dict(payload), draft=made), done]
        return Outcome(done.summary, emits, changes=[space.saved, in_progress(space)])

    def simulate(self, payload: AutoFixPlanned, step: StepContext) -> Outcome:
        return _abandon(payload, Abandoned(FixStatus.SKIPPED, "is left out of a dry run"))


class RollBackAutoFix(CheckOwnChange):
    """Nobody paid for it, so it is dropped where an agent's work would be preserved."""

    name = "Roll Back Auto-Fix"
    policy = AUTO_FIX

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        attempt = (await recall(step, AutoFixTried)).attempt
        dropped = (await Workspace.of(step)).but(commit=None)
        ended = _rejected(attempt, f"failed the gate {failures(payload.results)}")
        return Outcome(ended.summary, [ended], changes=[dropped.saved])


class RecordAutoFix(OnOwnChange[ChangeConcluded]):
    name = "Record Auto-Fix"
    policy = AUTO_FIX

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        progress = _after(await recall(step, AutoFixTried), payload)
        if not progress.pending:
            return _completed(progress)
        try:
            space = await choose_base(step, await recall(step, AutoFixRequested))
        except FoundryError as error:  # What has landed so far must still be reported.
            return _completed(progress.skipping_the_rest(str(error)))
        return await _go_on(space, progress)


def _after(tried: AutoFixTried, change: ChangeConcluded) -> FixProgress:
    progress, attempt, made = tried.progress, tried.attempt, tried.draft
    if made is None or change.ending is Ending.REJECTED:
        return progress.failed(attempt, tried.if_rejected, change.summary)
    detail = "; ".join(filter(None, [change.summary, made.note]))
    if change.landed_commit:
        return progress.landed(attempt, made.left, detail)
    where = f" (on {change.preservation_ref})" if change.preservation_ref else ""
    waiting = progress.told(attempt, detail + where)
    progress = progress.decide(progress.cleared(attempt, made.left), FixStatus.SKIPPED, waiting)
    return progress.skipping_the_rest("an earlier fix has yet to land")


async def _go_on(space: Workspace, progress: FixProgress) -> Outcome:
    found = await find_targets(space.repository, space.run.base)
    progress = progress.triaged([each.lockfile for each in found.targets if each.vendored])
    attempt = progress.next_attempt()
    if attempt is None:
        return _completed(progress)
    planned = AutoFixPlanned(progress=progress, attempt=attempt)
    return Outcome(
        f"next, {_name(attempt)} in {attempt.lockfile}", [planned], changes=[space.saved]
    )


def _completed(progress: FixProgress) -> Outcome:
    fixed = sum(outcome.status is FixStatus.APPLIED for outcome in progress.outcomes)
    summary = f"fixed {fixed} of {len(progress.outcomes)}"
    return Outcome(summary, [AutoFixCompleted(outcomes=progress.outcomes)])


def _abandon(planned: AutoFixPlanned, abandoned: Abandoned) -> Outcome:
    ended = _rejected(planned.attempt, abandoned.why)
    return Outcome(
        ended.summary, [AutoFixTried(**dict(planned), if_rejected=abandoned.status), ended]
    )


def _rejected(attempt: FixAttempt, why: str) -> ChangeEnded:
    return abandon(AUTO_FIX, Ending.REJECTED, f"{_name(attempt)} {why}")


def _name(attempt: FixAttempt) -> str:
    return f"the pin of {attempt.package}" if attempt.package else "the full update"
