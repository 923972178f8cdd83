"""Styled text for the screen. It is built only here, so it is always cleaned and never markup."""

import re
from pathlib import Path
from typing import TypeAlias

from textual.content import Content

from foundry_tui import wording
from foundry_tui.text import clean
from stores.work.items import State

OVERLAP = "⇄"

GOOD = "$text-success"
BAD = "$text-error"
CAUTION = "$text-warning"
LIVE = "$text-primary"
ASKS = "$text-accent"
MUTED = "$text-muted"

CHECK_MARKS = {"problem": ("✗", BAD), "warning": ("!", CAUTION), "ok": ("✓", GOOD)}
BOLD = "bold"
SELECTED = "on $primary 22%"
KEY = "bold $text-accent"

Part: TypeAlias = str | tuple[str, str] | Content
"""Plain text, text and its style, or something that `styled` made."""

STATE_STYLES = {
    State.RUNNING: LIVE,
    State.PRESERVED: CAUTION,
    State.NEEDS_DECISION: ASKS,
    State.FAILED: BAD,
    State.LANDED: GOOD,
}
_LONG_ID = re.compile(r"\b(wi_[0-9a-f]{8})[0-9a-f]{16}\b")
_WIDEST_ROW = 400


def styled(*parts: Part) -> Content:
    return Content.assemble(*map(_harmless, parts))


def flat(text: str) -> str:
    """As much as a row could show, on one line."""
    return " ".join(text[:_WIDEST_ROW].split())


def short_ids(text: str) -> str:
    """Any unique prefix of an id will do, and eight digits leave room for the rest."""
    return _LONG_ID.sub(r"\1", text)


def column(text: str, width: int, style: str = "") -> Content:
    return styled((flat(text), style)).truncate(width, ellipsis=True, pad=True)


def spread(left: Content, right: Content, width: int) -> Content:
    """One row with `right` against its right edge. It gives way beyond half of the width."""
    if right:
        right = styled(" ", right).truncate(
            max(width // 2, width - left.cell_length), ellipsis=True
        )
    return left.truncate(max(0, width - right.cell_length), ellipsis=True, pad=True) + right


def dotted(*parts: Part) -> Content:
    return styled((" · ", MUTED)).join(filter(None, map(styled, parts)))


def state_mark(state: State) -> Content:
    return styled((wording.STATE_MARKS[state], STATE_STYLES.get(state, MUTED)))


def tick(ok: bool) -> Content:
    return styled(("✓", GOOD) if ok else ("✗", BAD))


def stylesheet(module_file: str) -> str:
    """The one beside a module. Unlike CSS_PATH, it serves widgets and subclasses too."""
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")


def _harmless(part: Part) -> Content:
    if isinstance(part, Content):
        return part
    text, style = (part, "") if isinstance(part, str) else part
    return Content.styled(clean(text).expandtabs(4), style)
