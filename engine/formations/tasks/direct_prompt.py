from engine.core import Observer, Outcome, StepContext
from engine.formations.prompt import load_prompt
from engine.formations.shared.briefing import told
from engine.formations.shared.payloads import TASK, PlanCompleted, PreflightCompleted
from engine.formations.tasks.payloads import TaskRunStarted
from engine.formations.tasks.request import execution_request

_OBJECTIVE = load_prompt(__file__, "objective.md")


class DirectPrompt(Observer[PreflightCompleted]):
    """A task needs no assessment: its objective is the plan."""

    name = "Direct Prompt"
    sinks_on = (PreflightCompleted,)
    needs_item = True

    def accepts(self, payload: PreflightCompleted) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: PreflightCompleted, step: StepContext) -> Outcome:
        request = await execution_request(step)
        plan = _OBJECTIVE.render(request=request, initiative=told(request.initiative)).strip()
        started = TaskRunStarted(objective=step.item.objective)
        return Outcome(
            "the objective is the plan", [started, PlanCompleted(workflow=TASK, plan=plan)]
        )
