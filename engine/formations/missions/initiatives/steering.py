"""The second half of an assessment: asking the agent, and acting only if nothing has moved."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.agents.answers import NoAnswer, Question
from engine.agents.prompt import load_prompt
from engine.agents.runs import Site, run_agent
from engine.change.requests import initiative_section
from engine.core import Change, Mutator, Outcome, StepContext
from engine.formations.missions.campaigns.definition_checks import require_finishable
from engine.formations.missions.initiative_state import (
    eligibility,
    ledger,
    membership,
    snapshots,
    transitions,
)
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.formations.missions.initiatives import actions
from engine.formations.missions.initiatives.action_rules import (
    ActionContext,
    ActionPlan,
    plan,
    require_project,
)
from engine.formations.missions.initiatives.applying import apply_plan
from engine.formations.missions.initiatives.integration_gate import clone_all, moved, trunks
from engine.formations.missions.initiatives.payloads import InitiativeSurveyed
from engine.formations.missions.initiatives.prompt import compose
from engine.formations.missions.initiatives.survey import projects_of
from engine.gateways.agents import agent_for
from engine.work.conditions import Conditions
from engine.work.lifecycle import will_settle
from stores import times
from stores.database import Tx
from stores.errors import FoundryError, Refused
from stores.missions import campaigns, initiatives
from stores.missions.campaigns import Campaign
from stores.missions.findings import Audit, Finding, FindingKind, Origin
from stores.missions.initiatives import Initiative, IntentState
from stores.missions.steering import FollowUp, Steering, SteeringResult, Wake
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.text import digest
from stores.work.items import State

MOST_STALE_RUNS = 3
LONGEST = 65_536
"""In bytes, of the prompt and of the answer."""

_QUESTION = Question(
    "steering",
    load_prompt(__file__, "steering.md"),
    actions.Answer,
    Tier.BALANCED,
    Effort.MEDIUM,
    1800,
)
_FOLLOWED_UP = ("hold", "relay", "ask", "escalate", "stage")
_STATES = {SteeringResult.REJECTED: State.CANCELLED, SteeringResult.FAILED: State.FAILED}
_CHANGED = "the initiative changed during the assessment"


def require_evidence(initiative: Initiative, audit: Audit, copies: Path) -> None:
    require_project(initiative, audit.project)
    root = (copies / audit.project).resolve()
    if not audit.paths:
        raise Refused(f"the audit of {audit.intent_ref} names no path that was checked")
    for path in audit.paths:
        target = root if "\0" in path else (root / path[:1024]).resolve()
        if root not in target.parents or not os.path.exists(target):
            raise Refused(f"the audit of {audit.intent_ref} cites '{path}', not in {audit.project}")


def audited(
    snapshot: Snapshot, audits: Sequence[Audit], origin: Origin
) -> tuple[Snapshot, list[Finding]]:
    """Realised intent needs no work, and is closed only when the owner confirms completion."""
    initiative, found = snapshot.initiative, []
    earlier = {each.id: each.audit for each in snapshot.findings}
    for ref, audit in {each.intent_ref: each for each in audits}.items():
        member = initiative.member_for(ref)
        if member is None:
            raise Refused(f"'{ref}' is not intent of this initiative")
        before = earlier.get(member.audit_finding_id or "")
        settled = member.kind == "campaign" or member.intent_state != IntentState.APPROVED
        if settled or (before and before.classification == audit.classification):
            continue
        finding = Finding.by(
            origin,
            id=f"fnd_audit_{digest(origin.id + ref)[:8]}",
            initiative=initiative.name,
            to=[member.name],
            kind=FindingKind.EVIDENCE,
            text=f"{member.name} is {audit.classification}. {audit.explanation}",
            refs=[f"{audit.project}/{path}" for path in audit.paths],
            audit=audit,
        )
        found.append(finding)
        others = tuple(it for it in initiative.close_proposals if it != ref)
        initiative = transitions.with_member(initiative, member.but(audit_finding_id=finding.id))
        initiative = initiative.but(
            close_proposals=(*others, ref) if audit.classification == "realised" else others
        )
    return replace(snapshot, initiative=initiative), found


class _Snapshot(Record):
    """Kept across a restart, so that an answer is judged against what its agent was shown."""

    facts: str
    record: Steering
    """With a prompt, unless no agent is needed."""


class SteerInitiative(Mutator[InitiativeSurveyed]):
    name = "Steer Initiative"
    needs_item = True

    async def run(self, payload: InitiativeSurveyed, step: StepContext) -> Outcome:
        assessment = _Assessment(step, payload)
        return await assessment.conclude(
            await step.journal.once("snapshot", _Snapshot, assessment.begin)
        )

    def simulate(self, payload: InitiativeSurveyed, step: StepContext) -> Outcome:
        return Outcome(f"would steer {payload.initiative}")


@dataclass(frozen=True)
class _Assessment:
    step: StepContext
    survey: InitiativeSurveyed

    @property
    def copies(self) -> Path:
        return self.step.folder / "copies" / "trunks"

    async def begin(self) -> _Snapshot:
        step, survey, snapshot = self.step, self.survey, await self.step.read(self._snapshot)
        gates = [result.passed for result in snapshot.initiative.integration_results]
        shown = digest(
            repr([snapshot.facts, snapshot.busy, survey.commits, survey.integration_skipped, gates])
        )
        record = Steering(
            id=step.item.id,
            recorded_at=times.now(),
            eligible_members=eligibility.eligibility(snapshot).eligible,
            follow_up_of=survey.wake.follow_up_of,
            integration_skipped=survey.integration_skipped,
        )
        if why := eligibility.precheck(snapshot, survey.wake, shown):
            skipped = record.but(outcome=SteeringResult.SKIPPED, reason=why)
            return _Snapshot(facts=snapshot.facts, record=skipped)
        projects = projects_of(step, snapshot.initiative)
        copies = await clone_all(step.home, projects, survey.commits, self.copies)
        prompt = _QUESTION.prompt.render(
            initiative=initiative_section(membership.briefing(snapshot, None).but(findings="")),
            packet=await compose(step, snapshot, survey, copies),
        )
        record = record.but(prompt=prompt, provider=step.item.agent, facts=shown)
        return _Snapshot(facts=snapshot.facts, record=record)

    async def conclude(self, seen: _Snapshot) -> Outcome:
        record = seen.record
        try:
            answer = await self._ask(record) if record.prompt else None
        except NoAnswer as error:
            return self._without_action(record, SteeringResult.FAILED, str(error))
        snapshot = await self.step.read(self._snapshot)
        if answer is None:
            return self._ended(record, partial(self._look_ahead, started=False, step=None))
        record = record.but(decision=answer.action.to_json())
        stale = self._without_action(record, SteeringResult.STALE, _CHANGED, self.survey.wake)
        if snapshot.facts != seen.facts:
            return stale
        if discarded := await self._discarded_if_trunk_moved(snapshot, record):
            return discarded
        try:
            planned = await self._plan(snapshot, answer)
            record = record.but(outcome=planned.outcome, reason=planned.summary)
        except FoundryError as refusal:
            planned, record = None, record.but(outcome=SteeringResult.REJECTED, error=str(refusal))
        new = {each.id for each in (*snapshot.findings, *(planned.findings if planned else ()))}
        record = record.but(
            findings_seen=len(new), decisions_seen=len(snapshot.initiative.owner_decisions)
        )
        apply = partial(self._apply, facts=seen.facts, action=answer.action, planned=planned)
        return replace(self._ended(record, apply), otherwise=stale)

    def _snapshot(self, tx: Tx) -> Snapshot:
        return snapshots.read(tx, self.survey.initiative, self.step.store.registry.current())

    async def _ask(self, record: Steering) -> actions.Answer:
        prompt = str(record.prompt)
        if (size := len(prompt.encode())) > LONGEST:  # What binds is never cut to fit.
            raise NoAnswer(f"the steering prompt is {size} bytes, over the limit of {LONGEST}")
        site = Site.without_repository(self.step, self.copies)
        result = await run_agent(site, str(record.provider), _QUESTION.stage, prompt)
        answer = _QUESTION.read(result)
        if len(answer.to_text().encode()) > LONGEST:
            raise NoAnswer(f"the steering agent's answer is over the limit of {LONGEST} bytes")
        return answer

    async def _discarded_if_trunk_moved(
        self, snapshot: Snapshot, record: Steering
    ) -> Outcome | None:
        now = await trunks(self.step.home, projects_of(self.step, snapshot.initiative), fetch=False)
        if not (why := moved(self.survey.commits, now)):
            return None
        wake = self.survey.wake.but(stale_runs=self.survey.wake.stale_runs + 1)
        if wake.stale_runs < MOST_STALE_RUNS:
            return self._without_action(record, SteeringResult.STALE, f"a trunk moved: {why}", wake)
        gave_up = f"a trunk moved during {MOST_STALE_RUNS} assessments in a row: {why}"
        return self._without_action(record, SteeringResult.FAILED, gave_up)

    async def _plan(self, snapshot: Snapshot, answer: actions.Answer) -> ActionPlan:
        survey, origin = self.survey, Origin(kind="steering", id=self.step.item.id)
        for audit in answer.audits:
            await asyncio.to_thread(require_evidence, snapshot.initiative, audit, self.copies)
        snapshot, found = audited(snapshot, answer.audits, origin)
        context = ActionContext(
            origin,
            times.now(),
            survey.wake.member,
            survey.commits,
            survey.integration_skipped,
            await self.step.read(campaigns.names),
        )
        planned = plan(snapshot, answer.action, context)
        if planned.new_campaign:
            await asyncio.to_thread(self._require_workable, snapshot, planned.new_campaign)
        return replace(planned, findings=[*found, *planned.findings])

    def _require_workable(self, snapshot: Snapshot, campaign: Campaign) -> None:
        conditions = Conditions.of(self.step.store)
        project = conditions.registry.get(campaign.project)
        require_finishable(campaign, project.but(path=self.copies / project.name))
        for _, asked in membership.providers_for(snapshot, campaign)[1]:
            agent = agent_for(conditions.provider(project.name, asked), conditions.agents)
            agent.require_installed()
            agent.require_confined()

    def _apply(
        self, tx: Tx, facts: str, action: actions.Action, planned: ActionPlan | None
    ) -> None:
        fresh, place = self._snapshot(tx), self.step.place
        if fresh.facts != facts:
            raise Refused(_CHANGED)
        # An automatic request that is still waiting was for facts that this agent has seen.
        asked = fresh.initiative.wake
        wake = asked if asked and asked.operator_origin else None
        initiatives.save(tx, fresh.initiative.but(wake=wake))
        if planned:
            conditions = Conditions.of(self.step.store)
            apply_plan(
                tx,
                replace(planned, initiative=planned.initiative.but(wake=wake)),
                place,
                conditions,
            )
        if planned and planned.outcome is SteeringResult.APPLIED:
            name, what = self.survey.initiative, {"action": action.to_json()}
            ledger.announce(tx, "initiative_action_requested", name, place, what)
        step = action.decision if planned and action.decision in _FOLLOWED_UP else None
        self._look_ahead(tx, bool(planned and planned.starts_work), step)

    def _look_ahead(self, tx: Tx, started: bool, step: str | None) -> None:
        """Work that was started asks for the next assessment when it settles."""
        snapshot, survey = self._snapshot(tx), self.survey
        initiative = snapshot.initiative
        if not started and not self.step.item.reserved_projects:
            initiatives.save(tx, initiative.but(waits_for_projects=initiative.projects))
        if step and not survey.wake.follow_up_of and eligibility.eligibility(snapshot).eligible:
            cause = FollowUp(steer_id=self.step.item.id, step=step)
            ledger.wake(tx, initiative.name, Wake(follow_up_of=cause))

    def _without_action(
        self, record: Steering, ending: SteeringResult, error: str, again: Wake | None = None
    ) -> Outcome:
        fresh = [partial(ledger.wake, name=self.survey.initiative, why=again)] if again else []
        return self._ended(record.but(outcome=ending, error=error, facts=None), *fresh)

    def _ended(self, record: Steering, *changes: Change) -> Outcome:
        step, record = self.step, record.but(recorded_at=times.now())
        reason = record.text
        if record.outcome is not SteeringResult.APPLIED:
            reason = f"steering {record.outcome}: {reason}"
        keep = partial(
            ledger.record_steering, name=self.survey.initiative, steering=record, place=step.place
        )
        settle = will_settle(step, _STATES.get(record.outcome, State.LANDED), reason)
        success = record.outcome is not SteeringResult.FAILED
        return Outcome(reason, success=success, changes=[*changes, keep, settle])
