"""What a commit's workflow runs come to. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from engine.gateways.forges import PipelineRun

LONGEST_WAIT = timedelta(hours=1)
LONGEST_PAUSE = timedelta(minutes=1)

SUCCESS, IN_PROGRESS, ABSENT = "success", "in_progress", "absent"
_BROKEN = ("failure", "startup_failure", "timed_out")
_SILENT = ("skipped", "neutral")
# A bot that answers an issue or a schedule runs at trunk's commit too, and says nothing about it.
_OF_THE_COMMIT = ("push", "create", "release", "merge_group", "workflow_dispatch", "workflow_run")


@dataclass(frozen=True)
class PipelineResult:
    conclusion: str
    """GitHub's word, or IN_PROGRESS, or ABSENT."""
    run: PipelineRun | None = None
    """The one that decided it."""

    @property
    def is_broken(self) -> bool:
        """Unlike a run that was cancelled or awaits approval, which no change would mend."""
        return self.conclusion in _BROKEN

    def __str__(self) -> str:
        if self.run is None:
            return "no workflow ran"
        return f"{self.run.name}: {self.conclusion.replace('_', ' ')} ({self.run.url})"


def relevant(runs: Sequence[PipelineRun]) -> list[PipelineRun]:
    return [run for run in runs if run.event in _OF_THE_COMMIT and run.conclusion not in _SILENT]


def result_of(commit: str, runs: Sequence[PipelineRun]) -> PipelineResult:
    """`runs` are newest first. Every workflow's newest run for the commit must succeed."""
    ours = (run for run in reversed(relevant(runs)) if run.commit == commit)
    newest = {run.workflow: run for run in ours}.values()
    results = [PipelineResult(run.conclusion or IN_PROGRESS, run) for run in newest]
    return min(results, key=_rank, default=PipelineResult(ABSENT))


def _rank(result: PipelineResult) -> tuple[bool, bool, bool]:
    conclusion = result.conclusion
    return not result.is_broken, conclusion != IN_PROGRESS, conclusion == SUCCESS
