"""The first half of an assessment, which needs no agent: intent, trunks and integration."""

import asyncio
from collections.abc import Sequence
from functools import partial

from pydantic import ValidationError

from engine.core import Mutator, Outcome, StepContext
from engine.core.recording import Place
from engine.formations.missions.initiative_state import ledger, transitions
from engine.formations.missions.initiatives import applying
from engine.formations.missions.initiatives.integration_gate import (
    IntegrationRequest,
    IntegrationRunner,
    trunks,
)
from engine.formations.missions.initiatives.intent import following
from engine.formations.missions.initiatives.payloads import InitiativeSurveyed
from engine.formations.missions.initiatives.wakes import InitiativeAdvanceRequested
from engine.gateways.gates import keep_logs, scaled
from engine.gateways.ssh import ssh_command
from engine.gateways.trackers import Intent, tracker_for
from stores.database import Tx
from stores.disk.files import last_text, write_atomically
from stores.errors import FoundryError
from stores.missions import campaigns, findings, initiatives
from stores.missions.findings import INTEGRATION, Finding, FindingKind, Origin
from stores.missions.initiatives import Initiative, IntegrationResult, IntentState, Member
from stores.missions.steering import Wake
from stores.record import Record
from stores.settings.registry import Project
from stores.text import digest, keep_end

ON_THE_HOST = ("foundry", "initiative", "integrate")
_GATE_SECONDS = 600
_LONGEST_REPORT = 1 << 20
_IN_USE = "other work was using one of the initiative's repositories"


async def run_gate(
    step: StepContext, number: int, trial: IntegrationRequest, projects: Sequence[Project]
) -> IntegrationResult:
    key = f"gate{number}"
    await step.say(f"integration gate {number}: {trial.gate.command}")
    folder, registry = step.folder / "copies" / key, step.store.registry.current()
    runner = IntegrationRunner(step.home, folder, step.processes, step.journal, registry)
    run = partial(_over_ssh, step, key) if trial.gate.host else runner.run
    result = await step.journal.once(key, IntegrationResult, partial(run, trial, projects))
    await runner.clear()
    return result


async def _over_ssh(
    step: StepContext, key: str, trial: IntegrationRequest, projects: Sequence[Project]
) -> IntegrationResult:
    host, request = str(trial.gate.host), step.folder / f"{key}.request"
    await asyncio.to_thread(write_atomically, request, trial.to_text().encode())
    # The host enforces each limit itself. This one is for a host that has hung.
    timeout = (trial.gate.timeout_secs or _GATE_SECONDS) + sum(it.timeout for it in projects)
    command = ssh_command(host, ON_THE_HOST, request, scaled(timeout))
    finished = await step.processes.run(key, command)
    logs = await asyncio.to_thread(keep_logs, step.home.gate_logs, {"ssh": finished})
    # A login script may have had its say first.
    report = last_text(finished.stdout, _LONGEST_REPORT).strip().rpartition("\n")[2]
    try:
        there = IntegrationResult.model_validate_json(report)
    except ValidationError:
        said = keep_end(last_text(finished.stderr, 2000).strip(), 600) or "it sent no result"
        return trial.result(f"ssh {host} {finished.how_it_ended}: {said}", logs=logs)
    theirs = (f"{host}:{path}" for path in there.logs)
    return trial.result(there.output, there.passed and finished.ok, [*logs, *theirs])


def regression(name: str, result: IntegrationResult) -> Finding:
    tested = [f"{project}@{commit[:12]}" for project, commit in result.commits.items()]
    where = f" on {result.host}" if result.host else ""
    return Finding.by(
        Origin(kind=INTEGRATION, id=result.host or "local"),
        id=result.finding_id,
        initiative=name,
        kind=FindingKind.REGRESSION,
        text=f"`{result.command}` fails{where}:\n{keep_end(result.output, 900)}",
        refs=[*tested, *result.logs],
    )


class _Observation(Record):
    initiative: Initiative
    intent: Intent | None
    commits: dict[str, str]
    fault: str | None = None
    """Why the trunks could not be brought up to date."""


class SurveyInitiative(Mutator[InitiativeAdvanceRequested]):
    name = "Survey Initiative"

    async def run(self, payload: InitiativeAdvanceRequested, step: StepContext) -> Outcome:
        name, wake = payload.initiative, Wake.model_validate(payload.to_json())
        if not step.has_item:  # Emitted by name, as a sentinel would.
            note = partial(ledger.wake, name=name, why=Wake(trigger_id=step.event.id))
            return Outcome("an assessment is owed, if steering is enabled", changes=[note])
        holds_all = bool(step.item.reserved_projects)
        observed = await step.journal.once(
            "sight", _Observation, partial(_look, step, name, holds_all)
        )
        results = (
            await _integrate(step, observed, bool(wake.operator_origin)) if holds_all else None
        )
        surveyed = InitiativeSurveyed(
            initiative=name,
            wake=wake,
            commits=observed.commits,
            integration_skipped=observed.fault if holds_all else _IN_USE,
        )
        passed = f"{sum(it.passed for it in results or ())}/{len(results or ())} gates passed"
        return Outcome(
            surveyed.integration_skipped or (passed if results else "no integration gates"),
            [surveyed],
            changes=[partial(_record, observed=observed, results=results, place=step.place)],
        )

    def simulate(self, payload: InitiativeAdvanceRequested, step: StepContext) -> Outcome:
        return Outcome(f"would assess {payload.initiative}")


def projects_of(step: StepContext, initiative: Initiative) -> list[Project]:
    return [*map(step.store.registry.current().get, initiative.projects)]


async def read_intent(step: StepContext, initiative: Initiative) -> Intent | None:
    source = initiative.derive_source
    return await (await tracker_for(step.home, source)).read() if source else None


def follow_intent(tx: Tx, name: str, intent: Intent, place: Place) -> None:
    before = {member.name: member for member in initiatives.get(tx, name).members}
    after = ledger.change(
        tx, name, lambda it: following(it.initiative, intent, campaigns.names(tx))
    )
    for member in after.members:
        was = before.get(member.name, member)
        if member.intent_state == IntentState.WITHDRAWN != was.intent_state:
            applying.stop_member(tx, name, member.name, f"{member.intent_ref} was withdrawn", place)
        elif member.kind == "campaign" and member.description != was.description:
            ledger.record_finding(tx, _rewording(name, member), place)


async def _look(step: StepContext, name: str, fetch: bool) -> _Observation:
    initiative = await step.read(partial(initiatives.get, name=name))
    projects, intent = projects_of(step, initiative), await read_intent(step, initiative)
    try:
        commits, fault = await trunks(step.home, projects, fetch=fetch), None
    except FoundryError as error:
        commits, fault = await trunks(step.home, projects, fetch=False), str(error)
    return _Observation(initiative=initiative, intent=intent, commits=commits, fault=fault)


async def _integrate(
    step: StepContext, observed: _Observation, afresh: bool
) -> list[IntegrationResult]:
    """A gate is not run twice on the same trunks, unless the owner asks."""
    initiative, results = observed.initiative, []
    for number, gate in enumerate(initiative.gates, start=1):
        trial = IntegrationRequest(gate=gate, commits=observed.commits, item_id=step.item.id)
        earlier = initiative.result_of(gate)
        if observed.fault:
            results.append(trial.but(commits={}).result(observed.fault))
        elif earlier and earlier.commits == observed.commits and not afresh:
            results.append(earlier)
        else:
            results.append(await run_gate(step, number, trial, projects_of(step, initiative)))
    return results


def _record(
    tx: Tx, observed: _Observation, results: Sequence[IntegrationResult] | None, place: Place
) -> None:
    name = observed.initiative.name
    if observed.intent:
        follow_intent(tx, name, observed.intent, place)
    initiative = initiatives.get(tx, name)
    if results is not None:
        initiative = initiative.but(integration_results=tuple(results))
    required = (initiative.result_of(gate) for gate in initiative.gates if gate.is_required)
    red = any(result and not result.passed for result in required)
    if (proposal := initiative.completion_proposal) and (
        red or proposal.commits != observed.commits
    ):
        initiative = transitions.without_proposal(initiative)
    ledger.change(tx, name, lambda _: initiative)
    for finding in (regression(name, it) for it in results or () if not it.passed):
        if findings.find(tx, name, finding.id) is None:
            ledger.record_finding(tx, finding, place)


def _rewording(name: str, member: Member) -> Finding:
    return Finding.by(
        Origin(kind="tracker", id=str(member.intent_ref)),
        id=f"fnd_intent_{digest(member.name + str(member.description))[:8]}",
        initiative=name,
        to=[member.name],
        kind=FindingKind.CONTRACT_CHANGED,
        text=f"The intent now reads: {member.description}",
    )
