"""The first half of an assessment, which needs no agent: intent, trunks and integration."""

from collections.abc import Sequence
from functools import partial

from engine.core import Mutator, Outcome, StepContext
from engine.core.recording import Place
from engine.formations.initiative_state import ledger, transitions
from engine.formations.initiatives import endings
from engine.formations.initiatives.integration import regression, run_gate
from engine.formations.initiatives.intent import following
from engine.formations.initiatives.payloads import InitiativeSurveyed
from engine.formations.initiatives.wakes import InitiativeAdvanceRequested
from engine.gateways.trackers import Intent, tracker_for
from engine.landing.side_by_side import Trial, trunks
from stores import campaigns, findings, initiatives
from stores.database import Tx
from stores.errors import FoundryError
from stores.finding import Finding, FindingKind, Origin
from stores.initiative import Initiative, IntegrationResult, IntentState, Member
from stores.record import Record
from stores.settings.registry import Project
from stores.steering import Wake
from stores.text import digest

_IN_USE = "other work was using one of the initiative's repositories"


class _Sight(Record):
    initiative: Initiative
    intent: Intent | None
    commits: dict[str, str]
    fault: str | None = None
    """Why the trunks could not be brought up to date."""


class SurveyInitiative(Mutator[InitiativeAdvanceRequested]):
    name = "Survey Initiative"
    sinks_on = (InitiativeAdvanceRequested,)

    async def run(self, payload: InitiativeAdvanceRequested, step: StepContext) -> Outcome:
        name, wake = payload.initiative, Wake.model_validate(payload.to_json())
        if not step.has_item:  # Emitted by name, as a sentinel would.
            note = partial(ledger.wake, name=name, why=Wake(trigger_id=step.event.id))
            return Outcome("an assessment is owed, if steering is enabled", changes=[note])
        holds_all = bool(step.item.reserved_projects)
        sight = await step.journal.once("sight", _Sight, partial(_look, step, name, holds_all))
        results = await _integrate(step, sight, bool(wake.operator_origin)) if holds_all else None
        surveyed = InitiativeSurveyed(
            initiative=name,
            wake=wake,
            commits=sight.commits,
            integration_skipped=sight.fault if holds_all else _IN_USE,
        )
        passed = f"{sum(it.passed for it in results or ())}/{len(results or ())} gates passed"
        return Outcome(
            surveyed.integration_skipped or (passed if results else "no integration gates"),
            [surveyed],
            changes=[partial(_record, sight=sight, results=results, place=step.place)],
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
            endings.stop_member(tx, name, member.name, f"{member.intent_ref} was withdrawn", place)
        elif member.kind == "campaign" and member.description != was.description:
            ledger.record_finding(tx, _rewording(name, member), place)


async def _look(step: StepContext, name: str, fetch: bool) -> _Sight:
    initiative = await step.read(partial(initiatives.get, name=name))
    projects, intent = projects_of(step, initiative), await read_intent(step, initiative)
    try:
        commits, fault = await trunks(step.home, projects, fetch=fetch), None
    except FoundryError as error:
        commits, fault = await trunks(step.home, projects, fetch=False), str(error)
    return _Sight(initiative=initiative, intent=intent, commits=commits, fault=fault)


async def _integrate(step: StepContext, sight: _Sight, afresh: bool) -> list[IntegrationResult]:
    """A gate is not run twice on the same trunks, unless the owner asks."""
    initiative, results = sight.initiative, []
    for number, gate in enumerate(initiative.gates, start=1):
        trial = Trial(gate=gate, commits=sight.commits, item_id=step.item.id)
        earlier = initiative.result_of(gate)
        if sight.fault:
            results.append(trial.but(commits={}).result(sight.fault))
        elif earlier and earlier.commits == sight.commits and not afresh:
            results.append(earlier)
        else:
            results.append(await run_gate(step, number, trial, projects_of(step, initiative)))
    return results


def _record(
    tx: Tx, sight: _Sight, results: Sequence[IntegrationResult] | None, place: Place
) -> None:
    name = sight.initiative.name
    if sight.intent:
        follow_intent(tx, name, sight.intent, place)
    initiative = initiatives.get(tx, name)
    if results is not None:
        initiative = initiative.but(integration_results=tuple(results))
    required = (initiative.result_of(gate) for gate in initiative.gates if gate.is_required)
    red = any(result and not result.passed for result in required)
    if (proposal := initiative.completion_proposal) and (red or proposal.commits != sight.commits):
        initiative = transitions.without_proposal(initiative)
    ledger.change(tx, name, lambda _: initiative)
    for finding in (regression(name, it) for it in results or () if not it.passed):
        if findings.find(tx, name, finding.id) is None:
            ledger.record_finding(tx, finding, place)


def _rewording(name: str, member: Member) -> Finding:
    return Finding.model_validate(
        {
            "id": f"fnd_intent_{digest(member.name + str(member.description))[:8]}",
            "initiative": name,
            "from": Origin(kind="tracker", id=str(member.intent_ref)),
            "to": [member.name],
            "kind": FindingKind.CONTRACT_CHANGED,
            "text": f"The intent now reads: {member.description}",
        }
    )
