"""The review stage: a second agent, which can only read, gives its verdict."""

import asyncio
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, Self

from pydantic import ValidationError, field_validator, model_validator

from engine.agents.answers import NoAnswer, typed_answer
from engine.agents.messages import in_words
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import AgentStage, run_agent
from engine.change.gate_report import report_on
from engine.change.owner import Told, unless_told
from engine.change.payloads import ExecutionCompleted, GateVerificationCompleted
from engine.change.requests import Assignment, assignment_of, initiative_section
from engine.change.routing import call_off, reviewed
from engine.change.verdict import Finding, Tag, Verdict, held_to_gates
from engine.change.weakened_tests import weakened_since_red
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.gateways.agents import Access, AgentResult
from engine.gateways.git.excerpt import Excerpt, excerpt
from stores import events
from stores.database import Tx
from stores.record import Json, Record
from stores.settings.agents import Effort, Tier
from stores.text import shorten
from stores.work import messages
from stores.work.change_policy import Cause, Stage
from stores.work.runs import Run

DIFF_IN_PROMPT = 150_000
_MOST_FINDINGS = 100
_PROMPT = load_prompt(__file__, "review.md")


class _Answer(Record):
    summary: str | None = None
    verdict: Literal["complete", "remainder", "defect", "blocked_on_decision"]
    gaps: list[str] | None = None
    diagnosis: str | None = None
    finding: str | None = None
    options: list[str] | None = None
    findings: list[Finding] | None = None

    @field_validator("findings", mode="before")
    @classmethod
    def _usable(cls, given: object) -> list[Finding]:
        """They only point at lines, so one of another shape must not cost the verdict."""
        usable = []
        for each in given[:_MOST_FINDINGS] if isinstance(given, list) else ():
            with suppress(ValidationError):
                finding = Finding.model_validate(each)
                usable.append(finding.but(text=shorten(finding.text, 2000)))
        return usable

    @model_validator(mode="after")
    def _is_explained(self) -> Self:
        self.as_verdict()
        return self

    def as_verdict(self) -> Verdict:
        return Verdict.model_validate(dict(self) | {"findings": self.findings or ()})


REVIEW = AgentStage("review", Access.READ_ONLY, Tier.DEEP, Effort.HIGH, _Answer.model_json_schema())


class ReviewChange(Observer[GateVerificationCompleted]):
    name = "Review Task"
    needs_item = True

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return payload.next_stage is Stage.REVIEW

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        if step.dry_run:
            return Outcome("no change to review", [reviewed(step, Verdict(verdict=Tag.COMPLETE))])
        space = await Workspace.of(step)
        diff = await diff_of(space)
        request = await step.read(lambda tx: assignment_of(tx, step.item))
        # Its findings quote agents and gates, which must not address the reviewer.
        initiative = request.initiative and request.initiative.but(findings="")
        prompt = _PROMPT.render(
            request=request,
            initiative=initiative_section(initiative),
            told=[*map(in_words, await step.read(lambda tx: messages.binding(tx, step.item.id)))],
            run=space.run,
            earlier_findings=_earlier_findings(space.run, request),
            weakened=await weakened_since_red(space),
            report_on=report_on,
            account=await step.read(lambda tx: authors_account(tx, step.item.id)),
            stat=await space.repository.diff_stat(space.run.base, space.commit),
            diff=diff.text,
            cut=diff.cut,
            fence=fence(step.key),
        )
        provider = request.review_provider or space.provider
        try:
            reviewing = run_agent(space.site, provider, REVIEW, prompt)
            result = await unless_told(step, reviewing, urgent=True)
        except Told:
            return await call_off(space)
        await space.restore(space.commit)  # Or a repair would carry in what the reviewer wrote.
        verdict = await asyncio.to_thread(verdict_from, result, diff.all_text())
        verdict = held_to_gates(verdict, payload.results)
        review = summary_of(result)
        return Outcome(
            ": ".join(filter(None, [verdict.verdict, verdict.explanation])),
            [reviewed(step, verdict, review, payload.results).but(commit=space.commit)],
            success=verdict.verdict is not Tag.RUNNER_ERROR,
            changes=[space.but(review=review).saved],
            output=result.text,
        )


def _earlier_findings(run: Run, request: Assignment) -> list[str]:
    """A conflict counts, since resolving one can quietly undo what arrived on trunk."""
    carried = request.feedback
    found = [carried.evidence] if carried and carried.cause is Cause.REVIEW else []
    return found + [it.summary for it in run.repairs if it.cause in (Cause.REVIEW, Cause.CONFLICT)]


def authors_account(tx: Tx, item_id: str) -> str:
    """The executor's closing message, for each attempt."""
    executed = events.payloads_of(tx, ExecutionCompleted, item_id)
    if len(executed) == 1:
        return executed[0].execution_output
    return "\n\n".join(
        f"After attempt {number}:\n{each.execution_output}"
        for number, each in enumerate(executed, start=1)
        if each.execution_output
    )


def summary_of(result: AgentResult) -> str:
    prose = "" if result.text.lstrip().startswith("{") else result.text
    return shorten(str((result.answer or {}).get("summary") or prose), 8000)


def verdict_from(result: AgentResult, diff: str | Iterable[str]) -> Verdict:
    """Anything short of the reviewer's own valid verdict keeps the work off trunk."""
    try:
        if result.answer and _is_quoted_from(diff, result.answer):
            raise NoAnswer("the reviewer gave no verdict of its own, but quoted one in the diff")
        return typed_answer(result, _Answer, "the reviewer", "verdict").as_verdict()
    except NoAnswer as error:
        stand_in = Verdict.runner_error if result.breakdown else Verdict.defect
        return stand_in(str(error)).but(unusable=True)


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
