"""The reconciler's report, in Markdown."""

import re
from collections.abc import Sequence
from datetime import datetime

from engine.formations.reconcile.payloads import Category, Finding

_HEADINGS = {
    Category.BROKEN_ITEM: "Broken items",
    Category.UNRESOLVED: "Open work that trunk does not hold",
    Category.ORPHAN_WORKTREE: "Orphan worktrees",
    Category.ORPHAN_BRANCH: "Orphan branches",
    Category.INFORMATIONAL: "For information",
}


def render(
    when: datetime, findings: Sequence[Finding], settled: Sequence[str], errors: Sequence[str]
) -> str:
    sections = {"Errors": [_text(error) for error in errors], "Settled": [*map(_code, settled)]}
    for category, heading in _HEADINGS.items():
        sections[heading] = [
            f"{_text(found.project)}: {_code(found.identity)}: {_text(found.detail)}"
            for found in findings
            if found.category is category
        ]
    parts = [
        "\n".join([f"## {heading} ({len(lines)})", "", *(f"- {line}" for line in lines)])
        for heading, lines in sections.items()
        if lines
    ]
    title = f"# Work reconciliation, {when:%Y-%m-%d %H:%M %Z}"
    return "\n\n".join([title, *(parts or ["The ledger and the repositories agree."])]) + "\n"


def _text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"`{text}`" if fence == "`" else f"{fence} {text} {fence}"
