"""The description of a pull request. Gate output is left out of it, since it may hold secrets."""

from collections.abc import Sequence

from engine.landing.message import without_trailer
from stores import items, markdown, runs
from stores.database import Tx
from stores.markdown import code, section, table
from stores.runs import GateResult
from stores.text import shorten
from stores.work_item import WorkItem

_LONGEST_PASSAGE = 6000


def latest_review(tx: Tx, item: WorkItem) -> str:
    """Work that the owner lands was reviewed under the item that made it."""
    run = runs.find(tx, item.id)
    if run and run.review:
        return run.review
    return latest_review(tx, items.get(tx, item.resumes)) if item.resumes else ""


def description(
    item: WorkItem, message: str, review: str, remarks: str, gates: Sequence[GateResult]
) -> str:
    unreviewed = "No agent reviewed this change."
    return markdown.paragraphs(
        _prose(without_trailer(message)),
        section("Objective", _prose(item.objective)),
        section("Review", _prose(remarks), _prose(review) or unreviewed),
        section("Gates", table(["Gate", "Command", "Result"], map(_row, gates)) or "None ran."),
        f"Opened by Foundry for {code(item.id)}.",
    )


def _row(gate: GateResult) -> list[str]:
    result = "passed" if gate.passed else f"failed, exit {gate.exit_code}"
    return [code(gate.name), code(gate.command), result + " (advisory)" * (not gate.required)]


def _prose(words: str) -> str:
    lines = map(markdown.text, shorten(words.strip(), _LONGEST_PASSAGE).splitlines())
    # Or GitHub would notify whoever has the name of a decorator or an npm scope.
    return "\n".join(lines).replace("@", "@\N{ZERO WIDTH SPACE}")
