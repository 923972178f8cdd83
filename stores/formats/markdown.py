"""Building reports in which text from users, agents and git stays text.

`text` and `code` take anything. The rest take Markdown, and give nothing if they have no content.
"""

import re
from collections.abc import Iterable, Sequence

from stores.text import one_line

_MARKUP = re.compile(r"[\\`*\[\]<>|~]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)|^[#+-]|(?<=^\d)[.)](?= )")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")


def text(anything: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _flat(anything))


def code(anything: str) -> str:
    flat = _flat(anything)
    fence = "`" * (max(map(len, re.findall("`+", flat)), default=0) + 1)
    return f"`{flat}`" if fence == "`" else f"{fence} {flat} {fence}"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        # A bar ends a cell even inside a code span.
        return "| " + " | ".join(re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in cells) + " |"

    body = [line(row) for row in rows]
    return "\n".join([line(heading), line(["---"] * len(heading)), *body]) if body else ""


def section(heading: str, *parts: str, level: int = 2) -> str:
    return paragraphs(f"{'#' * level} {heading}", *parts) if any(parts) else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def document(title: str, *parts: str) -> str:
    return paragraphs(f"# {title}", *parts) + "\n"


def _flat(anything: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", one_line(anything, 2000))
