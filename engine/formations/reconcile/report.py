"""The reconciler's report, in Markdown."""

from collections.abc import Sequence
from datetime import datetime

from engine.formations.reconcile.payloads import Category, Finding
from stores.markdown import bullets, code, document, section, text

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
    sections = {"Errors": [*map(text, errors)], "Settled": [*map(code, settled)]}
    for category, heading in _HEADINGS.items():
        sections[heading] = [
            f"{text(found.project)}: {code(found.identity)}: {text(found.detail)}"
            for found in findings
            if found.category is category
        ]
    parts = [section(f"{name} ({len(lines)})", bullets(lines)) for name, lines in sections.items()]
    title = f"Work reconciliation, {when:%Y-%m-%d %H:%M %Z}"
    return document(title, *(parts if any(parts) else ["The ledger and the repositories agree."]))
