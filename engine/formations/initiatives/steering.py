"""The second half of an assessment: asking the agent, and acting only if nothing has moved."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.agents.answers import NoAnswer, Question
from engine.agents.prompt import load_prompt
from engine.agents.runs import Site, run_agent
from engine.change.requests import initiative_section
from engine.core import Change, Mutator, Outcome, StepContext
from engine.formations.campaigns.soundness import require_sound
from engine.formations.initiative_state import eligibility, ledger, membership
from engine.formations.initiative_state import standing as standings
from engine.formations.initiative_state.standing import Standing
from engine.formations.initiatives import actions, audits, packet
from engine.formations.initiatives.enacting import enact
from engine.formations.initiatives.payloads import InitiativeSurveyed
from engine.formations.initiatives.planning import Occasion, Plan, plan
from engine.formations.initiatives.survey import projects_of
from engine.gateways.agents import agent_for
from engine.landing.side_by_side import lay_out, moved, trunks
from engine.work.conditions import Conditions
from engine.work.settlement import will_settle
from stores import campaigns, initiatives, steering, times
from stores.campaign import Campaign
from stores.database import Tx
from stores.errors import FoundryError, Refused
from stores.finding import Origin
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.steering import FollowUp, Steering, Wake
from stores.text import digest
from stores.work_item import State

Ending = steering.Outcome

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
_STATES = {Ending.REJECTED: State.CANCELLED, Ending.FAILED: State.FAILED}
_CHANGED = "the initiative changed during the assessment"


class _Snapshot(Record):
    """Kept across a restart, so that an answer is judged against what its agent was shown."""

    facts: str
    record: Steering
    """With a prompt, unless no agent is needed."""


class SteerInitiative(Mutator[InitiativeSurveyed]):
    name = "Steer Initiative"
    sinks_on = (InitiativeSurveyed,)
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
        step, survey, standing = self.step, self.survey, await self.step.read(self._standing)
        gates = [result.passed for result in standing.initiative.integration_results]
        shown = digest(
            repr([standing.facts, standing.busy, survey.commits, survey.integration_skipped, gates])
        )
        record = Steering(
            id=step.item.id,
            recorded_at=times.now(),
            eligible_members=eligibility.eligibility(standing).eligible,
            follow_up_of=survey.wake.follow_up_of,
            integration_skipped=survey.integration_skipped,
        )
        if why := eligibility.precheck(standing, survey.wake, shown):
            skipped = record.but(outcome=Ending.SKIPPED, reason=why)
            return _Snapshot(facts=standing.facts, record=skipped)
        projects = projects_of(step, standing.initiative)
        copies = await lay_out(step.home, projects, survey.commits, self.copies)
        prompt = _QUESTION.prompt.render(
            initiative=initiative_section(membership.briefing(standing, None).but(findings="")),
            packet=await packet.compose(step, standing, survey, copies),
        )
        record = record.but(prompt=prompt, provider=step.item.agent, facts=shown)
        return _Snapshot(facts=standing.facts, record=record)

    async def conclude(self, seen: _Snapshot) -> Outcome:
        record = seen.record
        try:
            answer = await self._ask(record) if record.prompt else None
        except NoAnswer as error:
            return self._fruitless(record, Ending.FAILED, str(error))
        standing = await self.step.read(self._standing)
        if answer is None:
            return self._ended(record, partial(self._look_ahead, started=False, step=None))
        record = record.but(decision=answer.action.to_json())
        stale = self._fruitless(record, Ending.STALE, _CHANGED, self.survey.wake)
        if standing.facts != seen.facts:
            return stale
        if spoilt := await self._spoilt_by_a_trunk(standing, record):
            return spoilt
        try:
            planned = await self._plan(standing, answer)
            record = record.but(outcome=planned.outcome, reason=planned.summary)
        except FoundryError as refusal:
            planned, record = None, record.but(outcome=Ending.REJECTED, error=str(refusal))
        new = {each.id for each in (*standing.findings, *(planned.findings if planned else ()))}
        record = record.but(
            findings_seen=len(new), decisions_seen=len(standing.initiative.owner_decisions)
        )
        apply = partial(self._apply, facts=seen.facts, action=answer.action, planned=planned)
        return replace(self._ended(record, apply), otherwise=stale)

    def _standing(self, tx: Tx) -> Standing:
        return standings.read(tx, self.survey.initiative, self.step.store.registry.current())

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

    async def _spoilt_by_a_trunk(self, standing: Standing, record: Steering) -> Outcome | None:
        now = await trunks(self.step.home, projects_of(self.step, standing.initiative), fetch=False)
        if not (why := moved(self.survey.commits, now)):
            return None
        wake = self.survey.wake.but(stale_runs=self.survey.wake.stale_runs + 1)
        if wake.stale_runs < MOST_STALE_RUNS:
            return self._fruitless(record, Ending.STALE, f"a trunk moved: {why}", wake)
        gave_up = f"a trunk moved during {MOST_STALE_RUNS} assessments in a row: {why}"
        return self._fruitless(record, Ending.FAILED, gave_up)

    async def _plan(self, standing: Standing, answer: actions.Answer) -> Plan:
        survey, origin = self.survey, Origin(kind="steering", id=self.step.item.id)
        for audit in answer.audits:
            await asyncio.to_thread(
                audits.require_evidence, standing.initiative, audit, self.copies
            )
        standing, found = audits.audited(standing, answer.audits, origin)
        occasion = Occasion(
            origin,
            times.now(),
            survey.wake.member,
            survey.commits,
            survey.integration_skipped,
            await self.step.read(campaigns.names),
        )
        planned = plan(standing, answer.action, occasion)
        if planned.new_campaign:
            await asyncio.to_thread(self._require_workable, standing, planned.new_campaign)
        return replace(planned, findings=[*found, *planned.findings])

    def _require_workable(self, standing: Standing, campaign: Campaign) -> None:
        conditions = Conditions.of(self.step.store)
        project = conditions.registry.get(campaign.project)
        require_sound(campaign, project.but(path=self.copies / project.name))
        for _, asked in membership.providers_for(standing, campaign)[1]:
            agent = agent_for(conditions.provider(project.name, asked), conditions.agents)
            agent.require_installed()
            agent.require_confined()

    def _apply(self, tx: Tx, facts: str, action: actions.Action, planned: Plan | None) -> None:
        fresh, place = self._standing(tx), self.step.place
        if fresh.facts != facts:
            raise Refused(_CHANGED)
        # An automatic request that is still waiting was for facts that this agent has seen.
        asked = fresh.initiative.wake
        wake = asked if asked and asked.operator_origin else None
        initiatives.save(tx, fresh.initiative.but(wake=wake))
        if planned:
            conditions = Conditions.of(self.step.store)
            enact(
                tx,
                replace(planned, initiative=planned.initiative.but(wake=wake)),
                place,
                conditions,
            )
        if planned and planned.outcome is Ending.APPLIED:
            name, what = self.survey.initiative, {"action": action.to_json()}
            ledger.announce(tx, "initiative_action_requested", name, place, what)
        step = action.decision if planned and action.decision in _FOLLOWED_UP else None
        self._look_ahead(tx, bool(planned and planned.starts_work), step)

    def _look_ahead(self, tx: Tx, started: bool, step: str | None) -> None:
        """Work that was started asks for the next assessment when it settles."""
        standing, survey = self._standing(tx), self.survey
        initiative = standing.initiative
        if not started and not self.step.item.reserved_projects:
            initiatives.save(tx, initiative.but(waits_for_projects=initiative.projects))
        if step and not survey.wake.follow_up_of and eligibility.eligibility(standing).eligible:
            cause = FollowUp(steer_id=self.step.item.id, step=step)
            ledger.wake(tx, initiative.name, Wake(follow_up_of=cause))

    def _fruitless(
        self, record: Steering, ending: Ending, error: str, again: Wake | None = None
    ) -> Outcome:
        fresh = [partial(ledger.wake, name=self.survey.initiative, why=again)] if again else []
        return self._ended(record.but(outcome=ending, error=error, facts=None), *fresh)

    def _ended(self, record: Steering, *changes: Change) -> Outcome:
        step, record = self.step, record.but(recorded_at=times.now())
        reason = record.text
        if record.outcome is not Ending.APPLIED:
            reason = f"steering {record.outcome}: {reason}"
        keep = partial(
            ledger.record_steering, name=self.survey.initiative, steering=record, place=step.place
        )
        settle = will_settle(step, _STATES.get(record.outcome, State.LANDED), reason)
        success = record.outcome is not Ending.FAILED
        return Outcome(reason, success=success, changes=[*changes, keep, settle])
