"""A line of a diff as it is drawn: its changed words marked, and nothing in it hidden."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate

from rich.cells import cell_len, chop_cells
from textual.content import Content

from foundry_tui.reading.hunks import Line
from foundry_tui.styles import BAD, GOOD, LIVE, MUTED, Part, styled

_TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
_UNSEEN = re.compile("[\u200b\u2028\u2029\u2060\ufeff]")
_TAB = 4
_MOST_TOKENS = 200
_LEAST_LIKENESS = 0.4

SIGN_STYLES = {"+": GOOD, "-": BAD, "@": LIVE}
_TINTS = {"+": "$success", "-": "$error"}


def changed_words(text: str, other: str) -> list[tuple[str, bool]]:
    """The text in parts, each with whether the other lacks it. Unlike lines have no marks."""
    ours, theirs = _TOKEN.findall(text), _TOKEN.findall(other)
    if max(len(ours), len(theirs)) > _MOST_TOKENS:
        return [(text, False)]
    is_first = text < other  # Both lines of a pair must get the same answer.
    matcher = SequenceMatcher(None, *((ours, theirs) if is_first else (theirs, ours)), False)
    parts: list[tuple[str, bool]] = []
    for tag, *ends in matcher.get_opcodes():
        start, stop = ends[:2] if is_first else ends[2:]
        parts.append(("".join(ours[start:stop]), tag != "equal"))
    shared = sum(len(words) for words, changed in parts if not changed)
    if shared < _LEAST_LIKENESS * min(len(text), len(other)):
        return [(text, False)]
    return [part for part in parts if part[0]]


def drawn(line: Line, partner: Line | None, *, colour: bool) -> Content:
    """A carriage return shows at the end of a line only if that is part of what changed."""
    text, style = line.text, SIGN_STYLES.get(line.sign, "")
    other = partner.text if partner else text
    if text.endswith("\r") and other.endswith("\r"):
        text, other = text[:-1], other[:-1]
    parts = changed_words(text, other) if partner else [(text, False)]
    marked = f"bold $foreground on {_TINTS.get(line.sign)} 38%" if colour else "reverse"
    notes = [
        f" … and {line.beyond:,} more bytes" * bool(line.beyond),
        "  (no newline at the end)" * (not line.ends_in_newline),
    ]
    return styled(*_visible(parts, style, marked), ("".join(notes), MUTED))


def folded(code: Content, sign: str, width: int, *, colour: bool) -> list[Content]:
    """Rows of just that width. Code is cut anywhere, since wrapping by words would drop spaces."""
    width = max(2, width)
    cuts = [*accumulate(map(len, chop_cells(code.plain, width)))][:-1]
    tint = f"on {_TINTS[sign]} 10%" if colour and sign in _TINTS else ""
    return [row.truncate(width, pad=True).stylize_before(tint) for row in code.divide(cuts)]


def _visible(parts: list[tuple[str, bool]], style: str, marked: str) -> Iterator[Part]:
    """Elsewhere a colour code is dropped. In code it is part of what is being reviewed."""
    column = 0
    for words, changed in parts:
        shown = _UNSEEN.sub(lambda it: f"<U+{ord(it[0]):04X}>", words.replace("\x1b", "␛"))
        for piece in re.split("(\t)", shown):
            if piece == "\t":
                piece = ("→" if changed else "").ljust(_TAB - column % _TAB)
            column += cell_len(piece)
            yield piece, marked if changed else style
