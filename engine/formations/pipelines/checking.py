from engine.core import Observer, Outcome, StepContext, Wait
from engine.formations.pipelines import standing
from engine.formations.pipelines.payloads import PipelineChecked, PipelineCheckRequested
from engine.formations.pipelines.standing import Standing, standing_of, telling
from engine.gateways.github import GitHub, GitHubError
from engine.work.settlement import will_settle
from stores.text import keep_end
from stores.work_item import State

_LONGEST_LOG = 20_000


class CheckPipeline(Observer[PipelineCheckRequested]):
    """Judges the newest commit of trunk that has any run."""

    name = "Check Pipeline"
    sinks_on = (PipelineCheckRequested,)
    needs_item = True

    async def run(self, payload: PipelineCheckRequested, step: StepContext) -> Outcome | Wait:
        project = step.store.registry.current().get(step.event.project)
        github = GitHub(project)
        runs = telling(await github.runs(project.branch))
        found = standing_of(runs[0].head_sha if runs else "", runs)
        if found.conclusion == standing.IN_PROGRESS and step.waited < standing.PATIENCE:
            return Wait(f"watching {found}", step.next_look(standing.LONGEST_PAUSE))
        checked, summary = await _report(github, found), f"on {project.branch}, {found}"
        state = State.LANDED if checked.passing or checked.broken else State.FAILED
        return Outcome(summary, [checked], checked.passing, [will_settle(step, state, summary)])


async def _report(github: GitHub, found: Standing) -> PipelineChecked:
    run, passing = found.run, found.conclusion == standing.SUCCESS
    checked = PipelineChecked(passing=passing, conclusion=found.conclusion, broken=found.is_broken)
    if run is None:
        return checked
    return checked.but(
        run_id=run.database_id,
        run_name=run.workflow_name,
        run_url=run.url,
        commit=run.head_sha,
        failure_logs=await _log(github, run.database_id) if found.is_broken else None,
    )


async def _log(github: GitHub, run_id: int) -> str:
    try:
        return keep_end(await github.failure_log(run_id), _LONGEST_LOG)
    except GitHubError as error:  # Logs expire, and a workflow that does not parse has none.
        return f"There is no log: {error}"
