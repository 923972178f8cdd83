"""A last look at a labelled issue before anything is spent on it."""

from functools import partial

from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.issues.reports import WITHDRAWN
from engine.formations.tasks.payloads import ExecutionRequested
from engine.gateways.forges import ForgeError, forge_for
from engine.work import lifecycle


class ConfirmLabel(Observer[ExecutionRequested]):
    """An engine that has just started would otherwise begin the task before its first poll."""

    name = "Confirm Label"
    needs_item = True

    def accepts(self, payload: ExecutionRequested) -> bool:
        return payload.labelled_issue is not None

    async def run(self, payload: ExecutionRequested, step: StepContext) -> Outcome:
        project = step.store.registry.current().get(step.item.project)
        number = payload.labelled_issue
        if step.item.resumes or not project.watch_label:
            return Outcome("no label decides this")
        try:
            labelled = await forge_for(project).labelled_issues(project.watch_label)
        except ForgeError as error:
            return Outcome(f"#{number} had its label when it was last seen: {error}")
        if any(issue.number == number for issue in labelled):
            return Outcome(f"#{number} still has its label")
        withdraw = partial(lifecycle.withdraw, unwanted=[step.item], reason=WITHDRAWN)
        return Outcome(WITHDRAWN, changes=[withdraw])


ISSUES = Formation(blocks=[ConfirmLabel()])
