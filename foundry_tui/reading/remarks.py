"""What is said beside the code: the reviewer's findings and the owner's comments."""

from collections.abc import Sequence
from typing import TypeAlias

from engine.control.work.findings import QuotedFinding
from engine.control.work.quotes import as_quoted
from foundry_tui.reading.hunks import Hunks
from foundry_tui.reading.passages import Paragraph, quote
from foundry_tui.styles import ASKS, CAUTION, MUTED, styled
from stores.work.comments import Comment

Remark: TypeAlias = QuotedFinding | Comment

_INDENT = "   "
_SHORTEST_TELLING_LINE = 4


def worth_showing(comments: Sequence[Comment]) -> list[Comment]:
    """Those last sent, to check the work against, and those still to send."""
    last = max((it.sent_at for it in comments if it.sent_at), default=None)
    return [it for it in comments if it.sent_at in (last, None)]


def path_of(remark: Remark) -> str:
    return remark.file if isinstance(remark, QuotedFinding) else remark.quote.path


def line_of(remark: Remark, hunks: Hunks, commit: str | None) -> int | None:
    """One that was made on another version follows its code, and failing that keeps its number."""
    if isinstance(remark, QuotedFinding):
        number, code, removed = remark.line, remark.code or "", False
    else:
        quoted = remark.quote
        number, removed = quoted.last, quoted.removed
        code = "" if commit and quoted.commit == commit else quoted.lines[number]
    at = hunks.find(number, removed=removed)
    is_unmoved = at is not None and as_quoted(hunks[at].text) == code
    if is_unmoved or len(code.strip()) < _SHORTEST_TELLING_LINE:
        return at
    same = (it for it in hunks.holding(code.rstrip("…")) if as_quoted(hunks[it].text) == code)
    return min(same, key=lambda it: abs(hunks[it].new - number), default=at)


def paragraphs(remark: Remark, under: str | None) -> list[Paragraph]:
    """`under` is the line above it. Without one, it must say where it belongs."""
    if isinstance(remark, QuotedFinding):
        where = f"{remark.file}:{remark.line}"
        said = (
            remark.text if under is not None or where in remark.text else f"{where}: {remark.text}"
        )
        return [quote(said, lead=(f"{_INDENT}◆ Reviewer  ", f"bold {CAUTION}"))]
    quoted, code = remark.quote, remark.quote.lines[remark.quote.last]
    label = ("✎ You  ", f"bold {ASKS}") if remark.is_pending else ("✓ Sent  ", MUTED)
    lead = styled(_INDENT, label)
    found = [quote(remark.text, "" if remark.is_pending else MUTED, lead=lead)]
    if under is None or as_quoted(under) != code:
        about = f"on {quoted.where}, which read: {code.strip()}"
    elif quoted.last > quoted.first:
        about = f"on lines {quoted.first} to {quoted.last}"
    else:
        return found
    return [*found, quote(about, MUTED, lead=" " * lead.cell_length)]
