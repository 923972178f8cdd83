from engine.core import Observer, Outcome, StepContext
from engine.formations.changes.payloads import ChangeConcluded, SummarizeCompleted
from engine.formations.prompt import load_prompt
from engine.formations.shared.agent_runs import AgentHeld, run_agent_without_repository
from engine.formations.shared.payloads import ITERATE, MAINTAIN
from engine.formations.shared.questions import QUICK, Question
from engine.landing.workspace import Workspace
from stores.errors import FoundryError
from stores.record import Record
from stores.settings.agents import Tier
from stores.text import one_line


class _Summary(Record):
    headline: str
    summary: str = ""


_QUESTION = Question("summary", load_prompt(__file__, "summary.md"), _Summary, Tier.FAST, QUICK)


class SummarizeResult(Observer[ChangeConcluded]):
    """The change is on trunk already, so this never fails or waits: the commit can speak for it."""

    name = "Summarize Result"
    sinks_on = (ChangeConcluded,)
    needs_item = True

    def accepts(self, payload: ChangeConcluded) -> bool:
        return payload.workflow in (ITERATE, MAINTAIN) and payload.landed_commit is not None

    async def run(self, payload: ChangeConcluded, step: StepContext) -> Outcome:
        space, commit = await Workspace.of(step), str(payload.landed_commit)
        prompt = _QUESTION.prompt.render(
            run=space.run,
            message=await space.repository.message_of(commit),
            stat=await space.repository.diff_stat(f"{commit}^", commit),
        )
        try:
            provider = str(space.run.provider)
            result = await run_agent_without_repository(step, provider, _QUESTION.stage, prompt)
            said = _QUESTION.read(result)
        except (AgentHeld, FoundryError):
            said = _Summary(headline="")
        done = SummarizeCompleted(
            workflow=payload.workflow,
            commit=commit,
            headline=one_line(said.headline, 100) or str(payload.subject),
            summary=one_line(said.summary),
        )
        return Outcome(done.headline, [done], output=done.summary)
