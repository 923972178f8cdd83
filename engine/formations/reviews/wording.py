"""A review in words. Gate output is left out of what is posted, since it may hold secrets."""

from functools import partial

from engine.change.verdict import Finding, Tag
from engine.formations.reviews.anchoring import place_of
from engine.formations.reviews.payloads import PullRequestReviewed
from engine.gateways.forges import LinePost, Post, postable
from stores.formats.markdown import bullets, paragraphs, section, table
from stores.text import counted, one_line
from stores.work.runs import GateResult, Run

_HEADLINES = {
    Tag.COMPLETE: "passed",
    Tag.REMAINDER: "something is missing",
    Tag.DEFECT: "needs changes",
    Tag.BLOCKED_ON_DECISION: "a maintainer must decide",
}
_MOST_LISTED = 30


def headline(reviewed: PullRequestReviewed) -> str:
    """None of the reviewer's own words."""
    found = len(reviewed.verdict.findings)
    return _HEADLINES[reviewed.verdict.verdict] + f", with {counted(found, 'finding')}" * bool(
        found
    )


def for_the_owner(reviewed: PullRequestReviewed) -> str:
    findings = bullets(map(_listed, reviewed.verdict.findings))
    return paragraphs(reviewed.summary, reviewed.verdict.explanation, findings)


def line_posts(run: Run, reviewed: PullRequestReviewed) -> list[LinePost]:
    return [
        LinePost(*place_of(it), Post(f"{run.item_id} line {n}", postable(it.text, run.worktree)))
        for n, it in enumerate(reviewed.on_lines)
    ]


def summary_post(run: Run, reviewed: PullRequestReviewed) -> Post:
    verdict, safe = reviewed.verdict, partial(postable, worktree=run.worktree)
    others = [it for it in verdict.findings if it not in reviewed.on_lines][:_MOST_LISTED]
    gates = [[safe(one_line(gate.name)), _result(gate)] for gate in run.gates]
    text = paragraphs(
        f"**Foundry's review of {reviewed.subject.head[:10]}: {headline(reviewed)}.**",
        safe(reviewed.summary),
        safe(verdict.explanation),
        bullets(safe(one_line(option)) for option in verdict.options or ()),
        section("Findings", bullets(safe(one_line(_listed(it))) for it in others), level=3),
        table(["Gate", "Result"], gates) or "There are no gates to run.",
    )
    return Post(f"{run.item_id} review", text)


def _listed(finding: Finding) -> str:
    return f"`{finding.file}:{finding.line}` {finding.text}"


def _result(gate: GateResult) -> str:
    return ("passed" if gate.passed else "failed") + " (advisory)" * (not gate.required)
