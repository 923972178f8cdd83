"""Arriving at a verdict."""

import asyncio
import json
import re
from collections.abc import Iterable
from typing import Literal

from pydantic import ValidationError

from engine.core import Observer, Outcome, StepContext
from engine.formations.prompt import load_prompt
from engine.formations.shared.agent_runs import Stage, run_agent
from engine.formations.shared.briefing import for_review
from engine.formations.shared.payloads import TASK, ExecutionCompleted, GateVerificationCompleted
from engine.formations.tasks.payloads import TaskReviewed
from engine.formations.tasks.request import authors_account, execution_request
from engine.formations.tasks.verdict import Tag, Verdict, held_to_gates
from engine.gateways.agents import Access, AgentResult, FailureKind
from engine.gateways.git.excerpt import Excerpt, excerpt
from engine.landing.workspace import Workspace
from stores.record import Json, Record
from stores.runs import GateResult
from stores.settings.agents import Effort, Tier
from stores.text import shorten

DIFF_IN_PROMPT = 150_000
_PROMPT = load_prompt(__file__, "review.md")


class _Answer(Record):
    summary: str | None = None
    verdict: Literal["complete", "remainder", "defect", "blocked_on_decision"]
    gaps: list[str] | None = None
    diagnosis: str | None = None
    finding: str | None = None
    options: list[str] | None = None


REVIEW = Stage("review", Access.READ_ONLY, Tier.DEEP, Effort.HIGH, _Answer.model_json_schema())


def reviewed(
    step: StepContext, verdict: Verdict, review: str = "", results: tuple[GateResult, ...] = ()
) -> TaskReviewed:
    return TaskReviewed(
        objective=step.item.objective, review=review, gate_results=results, **dict(verdict.bare())
    )


class ReviewTask(Observer[GateVerificationCompleted]):
    name = "Review Task"
    sinks_on = (GateVerificationCompleted,)
    needs_item = True

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return payload.workflow == TASK

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        if step.dry_run:
            return Outcome("no change to review", [reviewed(step, Verdict(verdict=Tag.COMPLETE))])
        space = await Workspace.of(step)
        diff, request = await diff_of(space), await execution_request(step)
        prompt = _PROMPT.render(
            request=request,
            initiative=for_review(request.initiative),
            run=space.run,
            account=await step.read(lambda tx: authors_account(tx, step.item.id)),
            stat=await space.repository.diff_stat(space.run.base, space.commit),
            diff=diff.text,
            cut=diff.cut,
            fence=f"=====EVIDENCE-{step.key}=====",  # Made after the change, so not forgeable.
        )
        result = await run_agent(
            space, request.review_provider or str(space.run.provider), REVIEW, prompt
        )
        verdict = await asyncio.to_thread(verdict_from, result, diff.all_text())
        verdict = held_to_gates(verdict, payload.results)
        prose = "" if result.text.lstrip().startswith("{") else result.text
        review = shorten(str((result.answer or {}).get("summary") or prose), 8000)
        return Outcome(
            ": ".join(filter(None, [verdict.verdict, verdict.explanation])),
            [reviewed(step, verdict, review, payload.results)],
            success=verdict.verdict is not Tag.RUNNER_ERROR,
            changes=[space.but(review=review).saved],
            output=result.text,
        )


class ReportFailedExecution(Observer[ExecutionCompleted]):
    """There is nothing for a reviewer to add, so none is paid."""

    name = "Report Failed Execution"
    sinks_on = (ExecutionCompleted,)
    needs_item = True

    def accepts(self, payload: ExecutionCompleted) -> bool:
        return payload.workflow == TASK and not payload.success

    async def run(self, payload: ExecutionCompleted, step: StepContext) -> Outcome:
        verdict = Verdict.runner_error(payload.summary)
        if payload.needs_review:
            verdict = Verdict(verdict=Tag.BLOCKED_ON_DECISION, finding=payload.summary)
        elif payload.defective:
            verdict = Verdict.defect(payload.summary)
        return Outcome(verdict.verdict, [reviewed(step, verdict)])


def verdict_from(result: AgentResult, diff: str | Iterable[str]) -> Verdict:
    """Anything short of the reviewer's own valid verdict keeps the work off trunk."""
    own = _own_verdict(result, diff)
    if isinstance(own, Verdict):
        return own
    failed = result.failure and result.failure.kind is not FailureKind.INVALID_ANSWER
    return (Verdict.runner_error(own) if failed else Verdict.defect(own)).but(unusable=True)


def _own_verdict(result: AgentResult, diff: str | Iterable[str]) -> Verdict | str:
    """Or why there is none."""
    if result.failure and result.failure.kind is not FailureKind.INVALID_ANSWER:
        return f"the reviewer failed ({result.failure.kind}): {result.failure.message}"
    if result.answer is None:
        return f"the reviewer {result.gave_no('verdict')}"
    if _is_quoted_from(diff, result.answer):
        return "the reviewer gave no verdict of its own, but quoted one in the diff"
    try:
        return Verdict.model_validate(dict(_Answer.model_validate(result.answer)))
    except ValidationError as error:
        fault = error.errors()[0]
        cause = " ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
        return f"the reviewer's verdict was not valid: {cause}"


def _is_quoted_from(diff: str | Iterable[str], answer: Json) -> bool:
    """A reviewer's own answer has a summary in its own words, so it cannot match by chance."""

    def squeezed(text: str) -> str:
        return "".join(re.sub(r"(?m)^[+-]", "", text).split())

    wanted, seen = squeezed(json.dumps(answer, ensure_ascii=False)), ""
    for piece in [diff] if isinstance(diff, str) else diff:
        if wanted in (seen := seen[-len(wanted) :] + squeezed(piece)):
            return True
    return False


async def diff_of(space: Workspace, label: str = "") -> Excerpt:
    path = space.step.folder / f"change{label}.diff"
    path.parent.mkdir(parents=True, exist_ok=True)
    return await excerpt(space.repository, space.run.base, space.commit, path, DIFF_IN_PROMPT)
