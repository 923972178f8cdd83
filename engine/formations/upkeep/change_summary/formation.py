from engine.agents.answers import QUICK, Question
from engine.agents.prompt import load_prompt
from engine.agents.runs import AgentHeld, Site
from engine.change.payloads import ChangeConcluded
from engine.change.requests import InWorkflow
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.dependencies.updates.payloads import MAINTAIN
from engine.formations.formation import Formation
from engine.formations.upkeep.iteration.payloads import ITERATE
from stores.errors import FoundryError
from stores.record import Record
from stores.settings.agents import Tier
from stores.text import one_line


class SummarizeCompleted(InWorkflow):
    EVENT = "summarize_completed"

    commit: str
    headline: str
    summary: str


class _Summary(Record):
    headline: str
    summary: str = ""


_SUMMARISED = (ITERATE.workflow, MAINTAIN.workflow)
_QUESTION = Question(
    "summary", load_prompt(__file__, "summary.md"), _Summary, Tier.FAST, timeout=QUICK
)


class SummarizeResult(Observer[ChangeConcluded]):
    """The change is on trunk already, so this never fails or waits: the commit can speak for it."""

    name = "Summarize Result"
    needs_item = True

    def accepts(self, payload: ChangeConcluded) -> bool:
        return payload.workflow in _SUMMARISED and payload.landed_commit is not None

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        space, commit = await Workspace.of(step), str(payload.landed_commit)
        facts = {
            "run": space.run,
            "message": await space.repository.message_of(commit),
            "stat": await space.repository.diff_stat(f"{commit}^", commit),
        }
        try:
            said = await _QUESTION.ask(Site.without_repository(step), space.provider, **facts)
        except (AgentHeld, FoundryError):
            said = _Summary(headline="")
        done = SummarizeCompleted(
            workflow=payload.workflow,
            commit=commit,
            headline=one_line(said.headline, 100) or str(payload.subject),
            summary=one_line(said.summary),
        )
        return Outcome(done.headline, [done], output=done.summary)


CHANGE_SUMMARY = Formation([SummarizeResult()])
