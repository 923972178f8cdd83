"""From a healthy trunk to a plan: assess, triage, plan."""

from functools import partial

from pydantic import Field, StrictBool

from engine.agents.answers import QUICK, NoAnswer, Question
from engine.agents.prompt import load_prompt
from engine.change.landing.supersession import open_with_work
from engine.change.payloads import CharterCheckCompleted, PreflightCompleted
from engine.change.pipeline import Ending
from engine.change.routing import abandon, ask, submit
from engine.change.stages.prepare import for_an_agent, in_progress
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.upkeep.iteration.payloads import (
    ITERATE,
    Assessment,
    AssessmentCompleted,
    ProjectIterationRequested,
    Triage,
    TriageCompleted,
)
from engine.work.recall import recall
from stores.database import Tx
from stores.record import Record
from stores.settings.agents import Tier
from stores.text import one_line, slug
from stores.work import runs
from stores.work.runs import failures

LEAST_SEVERITY = 4
_Checked = CharterCheckCompleted | PreflightCompleted


class _Plan(Record):
    plan: str = ""
    correction_needed: StrictBool = Field(alias="correctionNeeded")
    reason: str = ""


_ASSESSMENT = Question("assessment", load_prompt(__file__, "assessment.md"), Assessment, Tier.DEEP)
_TRIAGE = Question("triage", load_prompt(__file__, "triage.md"), Triage, Tier.FAST, timeout=QUICK)
_PLAN = Question("plan", load_prompt(__file__, "plan.md"), _Plan, Tier.DEEP)


def given_up(why: str) -> Outcome:
    return Outcome(why, [abandon(ITERATE, Ending.FAILED, why)], success=False)


class RefuseUnfitProject(Observer[_Checked]):
    """With no charter there is nothing to aim at, and on a red trunk no telling what broke it."""

    name = "Refuse Unfit Project"
    needs_item = True

    def accepts(self, payload: _Checked) -> bool:
        return payload.workflow == ITERATE.workflow and bool(_unfit(payload))

    async def run(self, payload: _Checked, step: StepContext) -> Outcome:
        return given_up(_unfit(payload))


def _unfit(checked: _Checked) -> str:
    if isinstance(checked, CharterCheckCompleted):
        return checked.guidance
    failed = failures(checked.results)
    return failed and f"trunk already fails the required gate {failed}"


class AssessProject(Observer[PreflightCompleted]):
    name = "Assess Project"
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == ITERATE.workflow and payload.required_passed

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        space = await for_an_agent(await Workspace.of(step))
        loop = (await recall(step, ProjectIterationRequested)).loop_context
        waiting = await step.read(partial(_waiting_for_owner, project=step.item.project))
        facts = {"run": space.run, "loop": loop and loop.strategic, "waiting": waiting}
        try:
            found = await _ASSESSMENT.ask(space.site, space.provider, **facts)
        except NoAnswer as error:
            return given_up(str(error))
        done = AssessmentCompleted(audit_name=slug(found.principle, "assessment"), **dict(found))
        summary = f"severity {done.severity}: {done.principle}"
        changes = [space.saved, in_progress(space)]
        return Outcome(summary, [done], changes=changes, output=done.assessment)


def _waiting_for_owner(tx: Tx, project: str) -> list[str]:
    """Or each night would find, and pay for, what last night's run has preserved."""
    waiting = ((item, runs.find(tx, item.id)) for item in open_with_work(tx, project)[:20])
    return [one_line((run and run.plan) or item.objective, 400) for item, run in waiting]


class TriageAssessment(Observer[AssessmentCompleted]):
    name = "Triage Assessment"
    needs_item = True

    async def run(self, payload: AssessmentCompleted, step: StepContext) -> Outcome:
        triage = await _triage(await Workspace.of(step), payload)
        summary = f"{'accepted' if triage.accepted else 'rejected'}: {triage.reason}"
        return Outcome(summary, [TriageCompleted(**dict(triage))])


async def _triage(space: Workspace, found: Assessment) -> Triage:
    if found.severity < LEAST_SEVERITY:
        return Triage(accepted=False, reason=f"severity {found.severity} is below {LEAST_SEVERITY}")
    try:
        return await _TRIAGE.ask(space.site, space.provider, run=space.run, found=found)
    except NoAnswer as error:  # A silent skip would look like health.
        return Triage(accepted=True, reason=f"by default, as {error}")


class DropRejectedFinding(Observer[TriageCompleted]):
    """What the preflight mended is worth landing all the same."""

    name = "Drop Rejected Finding"
    needs_item = True

    def accepts(self, payload: TriageCompleted) -> bool:
        return not payload.accepted

    async def run(self, payload: TriageCompleted, step: StepContext) -> Outcome:
        space, summary = await Workspace.of(step), f"rejected at triage: {payload.reason}"
        if step.dry_run or space.run.start == space.run.base:
            return Outcome(summary, [abandon(ITERATE, Ending.REJECTED, summary)])
        mended = submit(ITERATE, str(space.run.title))
        return Outcome(summary, [mended], changes=[space.but(commit=space.run.start).saved])


class CreatePlan(Observer[TriageCompleted]):
    name = "Create Plan"
    needs_item = True

    def accepts(self, payload: TriageCompleted) -> bool:
        return payload.accepted

    async def run(self, payload: TriageCompleted, step: StepContext) -> Outcome:
        found = await recall(step, AssessmentCompleted)
        space = await Workspace.of(step)
        result = await _PLAN.put(space.site, space.provider, run=space.run, found=found)
        try:
            plan = _PLAN.read(result)
        except NoAnswer as error:
            if not error.prose:
                return given_up(str(error))
            plan = _Plan(correctionNeeded=True)  # Only a clear no excuses changing nothing.
        title = one_line(f"Improve {found.category or 'the code'}: {found.principle}", 72)
        text = f"{found.assessment}\n\n{plan.plan or result.text}"
        done = ask(ITERATE, text, title, plan.correction_needed, plan.reason)
        verdict = "correction needed" if plan.correction_needed else "no correction needed"
        return Outcome(": ".join(filter(None, [verdict, plan.reason])), [done], output=done.plan)
