"""Several iterations in a row, each landing by itself, until little is left to gain."""

from functools import partial

from pydantic import Field, StrictBool

from engine.agents.answers import NoAnswer, Question
from engine.agents.prompt import load_prompt
from engine.change.charter import GUIDANCE, charter_sources
from engine.change.stages.prepare import ask_of_trunk
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.upkeep.iteration.assessing import given_up
from engine.formations.upkeep.iteration.payloads import (
    ITERATE,
    Area,
    InnerIterationCompleted,
    InnerIterationStarted,
    LoopContext,
    ProjectIterationCompleted,
    ProjectIterationRequested,
    StrategicAssessmentCompleted,
    StrategicCycleCompleted,
    StrategicCycleStarted,
    StrategyProgress,
)
from engine.work.recall import recall
from stores import events
from stores.record import Record
from stores.settings.agents import Tier
from stores.text import counted

DEFAULT_ITERATIONS = 5
_Turn = StrategicAssessmentCompleted | InnerIterationCompleted


class _Areas(Record):
    areas: list[Area]


class _Continuation(Record):
    goes_on: StrictBool = Field(alias="continue")
    reason: str = ""


_AREAS = Question("strategy", load_prompt(__file__, "strategy.md"), _Areas, Tier.DEEP)
_GO_ON = Question("continue", load_prompt(__file__, "continue.md"), _Continuation, Tier.FAST)


class StrategicAssessor(Observer[StrategicCycleStarted]):
    name = "Strategic Assessor"
    needs_item = True

    async def run(self, payload: StrategicCycleStarted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        if not await charter_sources(space.repository, space.run.base):
            return given_up(GUIDANCE)
        try:
            areas = (await ask_of_trunk(space, _AREAS, direction=payload.strategic_prompt)).areas
        except NoAnswer as error:
            return given_up(str(error))
        loop = StrategyProgress(
            iteration=0,
            max=payload.max_iterations,
            total_areas=len(areas),
            prompt=payload.strategic_prompt,
        )
        done = StrategicAssessmentCompleted(
            areas=tuple(areas), loop_context=LoopContext(strategic=loop)
        )
        return Outcome("; ".join(each.area for each in areas) or "nothing to improve", [done])


class StrategicLoopController(Observer[_Turn]):
    name = "Strategic Loop Controller"
    needs_item = True

    async def run(self, payload: _Turn, step: StepContext) -> Outcome:
        areas = (await recall(step, StrategicAssessmentCompleted)).areas
        rounds = await step.read(
            partial(events.payloads_of, kind=InnerIterationCompleted, item_id=step.item.id)
        )
        loop = payload.loop_context.strategic
        if reason := await _reason_to_stop(step, loop, rounds):
            return _completed(rounds, reason)
        area = areas[loop.iteration] if loop.iteration < len(areas) else None
        loop = loop.but(iteration=loop.iteration + 1, current_area=area)
        started = InnerIterationStarted(loop_context=LoopContext(strategic=loop))
        focus = area.area if area else "whatever is left"
        return Outcome(f"iteration {loop.iteration} of at most {loop.max}: {focus}", [started])


async def _reason_to_stop(
    step: StepContext, loop: StrategyProgress, rounds: list[InnerIterationCompleted]
) -> str | None:
    if not rounds:
        return None if loop.total_areas else "nothing to improve"
    # The next iteration must start from this one, and a pull request is not on trunk yet.
    if not rounds[-1].success or step.item.outcome.pull_request:
        return rounds[-1].summary
    if loop.iteration >= loop.max:
        return "that is the most allowed"
    try:
        space = await Workspace.of(step)
        answer = await ask_of_trunk(space, _GO_ON, direction=loop.prompt, rounds=rounds)
    except NoAnswer as error:
        return str(error)
    return None if answer.goes_on else answer.reason or "little is left to gain"


def _completed(rounds: list[InnerIterationCompleted], reason: str) -> Outcome:
    success = all(each.success for each in rounds)
    summary = f"stopped after {counted(len(rounds), 'iteration')}: {reason}"
    changed = any(each.subject for each in rounds)
    emits = [
        StrategicCycleCompleted(success=success, summary=summary, iterations_completed=len(rounds)),
        ProjectIterationCompleted(
            workflow=ITERATE.workflow, success=success, summary=summary, changes=changed
        ),
    ]
    return Outcome(summary, emits, success)


class EnterInnerIteration(Observer[InnerIterationStarted]):
    name = "Enter Inner Iteration"
    needs_item = True

    async def run(self, payload: InnerIterationStarted, step: StepContext) -> Outcome:
        provider = (await recall(step, StrategicCycleStarted)).agent_provider
        request = ProjectIterationRequested(
            agent_provider=provider, loop_context=payload.loop_context
        )
        return Outcome(f"iteration {payload.loop_context.strategic.iteration}", [request])
