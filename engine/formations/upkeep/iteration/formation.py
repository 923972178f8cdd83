from engine.change.charter import CheckCharter
from engine.change.listening import OnOwnChange
from engine.change.payloads import ChangeConcluded
from engine.change.stages.prepare import ChooseBase
from engine.core import Emit, Observer, Outcome, StepContext
from engine.formations.dependencies.updates.payloads import ProjectMaintenanceRequested
from engine.formations.formation import Formation
from engine.formations.upkeep.iteration import assessing, strategy
from engine.formations.upkeep.iteration.payloads import (
    ITERATE,
    InnerIterationCompleted,
    InnerIterationStarted,
    ProjectIterationCompleted,
    ProjectIterationRequested,
    StrategicCycleStarted,
)
from engine.work.recall import recall


class BeginStrategicCycle(Observer[ProjectIterationRequested]):
    name = "Begin Strategic Cycle"

    def accepts(self, payload: ProjectIterationRequested) -> bool:
        return payload.strategic

    async def run(self, payload: ProjectIterationRequested, step: StepContext) -> Outcome:
        started = StrategicCycleStarted(
            agent_provider=payload.agent_provider,
            max_iterations=payload.max_iterations or strategy.DEFAULT_ITERATIONS,
            strategic_prompt=payload.strategic_prompt,
        )
        return Outcome(f"at most {started.max_iterations} iterations", [started])


class CompleteIteration(OnOwnChange[ChangeConcluded]):
    name = "Complete Iteration"
    policy = ITERATE

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        loop = (await recall(step, ProjectIterationRequested)).loop_context
        if loop is None:
            return Outcome(
                payload.summary, [ProjectIterationCompleted.of(payload)], payload.success
            )
        done = InnerIterationCompleted(
            success=payload.success,
            summary=payload.summary,
            subject=payload.subject,
            loop_context=loop,
        )
        return Outcome(payload.summary, [done], payload.success)


class ChainMaintenance(Observer[ProjectIterationRequested]):
    """Steps run depth-first, so the whole iteration has ended by the time this one runs."""

    name = "Chain Maintenance"

    def accepts(self, payload: ProjectIterationRequested) -> bool:
        return payload.actions.maintain

    async def run(self, payload: ProjectIterationRequested, step: StepContext) -> Outcome:
        request = ProjectMaintenanceRequested(agent_provider=payload.agent_provider)
        # An item keeps one branch for its owner, so a second change needs an item of its own.
        if step.item.outcome.land_blocked:
            return Outcome("maintenance is queued by itself", [Emit(request, queued=True)])
        if (await recall(step, ProjectIterationCompleted)).success:
            return Outcome("on to maintenance", [request])
        return Outcome("no maintenance, as the iteration did not succeed")


ITERATION = Formation(
    blocks=[
        ChooseBase.on(ProjectIterationRequested),
        CheckCharter.on(ProjectIterationRequested),
        assessing.RefuseUnfitProject(),
        assessing.AssessProject(),
        assessing.TriageAssessment(),
        assessing.DropRejectedFinding(),
        assessing.CreatePlan(),
        CompleteIteration(),
        BeginStrategicCycle(),
        strategy.StrategicAssessor(),
        strategy.StrategicLoopController(),
        strategy.EnterInnerIteration(),
        ChainMaintenance(),
    ],
    span_openers=[StrategicCycleStarted, InnerIterationStarted],
    requests=[ProjectIterationRequested],
)
