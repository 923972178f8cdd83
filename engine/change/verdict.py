"""What a reviewed change comes to, and what that means to the pipeline. Pure."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Self

from pydantic import model_validator

from engine.change.landing.outcomes import Landing
from engine.change.pipeline import Ending, Feedback, Halted, Passed, StageResult
from stores.record import Omitted, Record
from stores.work.change_policy import Cause, Stage
from stores.work.runs import RED_GATE, GateResult, Run, failures


class Tag(StrEnum):
    COMPLETE = "complete"
    REMAINDER = "remainder"
    DEFECT = "defect"
    BLOCKED_ON_DECISION = "blocked_on_decision"
    RUNNER_ERROR = "runner_error"


_EXPLAINED_BY = {
    Tag.REMAINDER: "gaps",
    Tag.DEFECT: "diagnosis",
    Tag.BLOCKED_ON_DECISION: "finding",
    Tag.RUNNER_ERROR: "detail",
}


class Finding(Record):
    """Something that a reviewer says of one line."""

    file: str
    line: int
    text: str


class Verdict(Record):
    verdict: Tag
    gaps: tuple[str, ...] | None = None
    diagnosis: str | None = None
    finding: str | None = None
    options: tuple[str, ...] | None = None
    detail: str | None = None
    findings: Annotated[tuple[Finding, ...], Omitted] = ()
    unusable: Annotated[bool, Omitted] = False
    """It stands in for a verdict that the reviewer did not give."""

    @model_validator(mode="after")
    def _is_explained(self) -> Self:
        if (needed := _EXPLAINED_BY.get(self.verdict)) and not self.explanation.strip():
            raise ValueError(f"a verdict of {self.verdict} needs '{needed}'")
        return self

    @classmethod
    def defect(cls, diagnosis: str) -> "Verdict":
        return Verdict(verdict=Tag.DEFECT, diagnosis=diagnosis)

    @classmethod
    def runner_error(cls, detail: str) -> "Verdict":
        return Verdict(verdict=Tag.RUNNER_ERROR, detail=detail or "no cause was given")

    @property
    def explanation(self) -> str:
        value = getattr(self, _EXPLAINED_BY.get(self.verdict, ""), None)
        return "; ".join(value) if isinstance(value, tuple) else value or ""

    @property
    def remarks(self) -> str:
        remains = f" Remaining: {self.explanation}" if self.verdict is Tag.REMAINDER else ""
        return f"Verdict: {self.verdict}.{remains}"

    def bare(self) -> "Verdict":
        """Only the keys that go with its tag."""
        keys = [_EXPLAINED_BY[self.verdict]] if self.verdict in _EXPLAINED_BY else []
        kept = {key: getattr(self, key) for key in keys}
        if self.verdict is Tag.BLOCKED_ON_DECISION:
            kept["options"] = self.options or ()
        return Verdict(verdict=self.verdict, unusable=self.unusable, findings=self.findings, **kept)


def held_to_gates(verdict: Verdict, results: Sequence[GateResult]) -> Verdict:
    """No reviewer can call work complete over a red required gate."""
    failed = failures(results)
    if failed and verdict.verdict is Tag.COMPLETE:
        return Verdict.defect(f"{RED_GATE}: {failed}").but(findings=verdict.findings)
    return verdict


def result_of(verdict: Verdict, run: Run, lands_in_part: bool) -> StageResult:
    if verdict.verdict is Tag.RUNNER_ERROR:
        return Halted(Ending.FAILED, verdict.explanation)
    if verdict.verdict is Tag.BLOCKED_ON_DECISION:
        return Halted(Ending.NEEDS_REVIEW, verdict.explanation)
    sound_part = verdict.verdict is Tag.REMAINDER and lands_in_part and run.has_work
    if (verdict.verdict is Tag.COMPLETE or sound_part) and not failures(run.gates):
        return Passed(Stage.REVIEW)
    if verdict.unusable or not run.has_work:  # There is no finding, or no work, to repair.
        return Halted(Ending.PRESERVED, verdict.explanation)
    if failures(run.gates):  # It was only reviewed because no repair of them was left.
        return Halted(Ending.PRESERVED, verdict.explanation)
    return Feedback(Cause.REVIEW, verdict.explanation, findings_report(verdict, run.review))


def findings_report(verdict: Verdict, review: str | None) -> str:
    at_lines = "\n".join(f"- {it.file}:{it.line}: {it.text}" for it in verdict.findings)
    parts = [verdict.explanation, at_lines, review and f"From the review:\n\n{review}"]
    return "\n\n".join(filter(None, parts))


def verdict_without_review(result: StageResult, rebased: bool) -> Verdict:
    """For work that no reviewer is paid to see: it came to nothing, or the owner vouches for it."""
    match result:
        case Passed() | Feedback(Cause.HOOK):  # The landing reports a refusal.
            return Verdict(verdict=Tag.COMPLETE)
        case Feedback(Cause.GATES) if rebased:  # That is trunk's doing, as landing will say.
            return Verdict(verdict=Tag.COMPLETE)
        case Feedback(Cause.GATES | Cause.REVIEW) | Halted(Ending.PRESERVED, blocked=None):
            return Verdict.defect(result.summary)
        case Feedback(Cause.GUARD) | Halted(Ending.NEEDS_REVIEW):
            return Verdict(verdict=Tag.BLOCKED_ON_DECISION, finding=result.summary)
    return Verdict.runner_error(result.summary)


def summarise(verdict: Verdict, landing: Landing | None, trunk: str) -> str:
    remains = f"remaining: {verdict.explanation}" if verdict.verdict is Tag.REMAINDER else ""
    if landing is None:
        return f"not landed; {remains}" if remains else verdict.explanation
    return "; ".join(filter(None, [landing.describe(trunk), remains]))
