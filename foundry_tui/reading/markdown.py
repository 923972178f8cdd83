"""Markdown as paragraphs. A link is shown with its address and opens nothing; HTML is text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from textual.content import Content

from foundry_tui.reading.passages import GAP, Paragraph, quote, say
from foundry_tui.styles import BOLD, KEY, LIVE, MUTED, styled

_STYLES = {"strong": BOLD, "em": "italic", "s": "strike"}
_HEADINGS = {"h1": KEY, "h2": f"bold {LIVE}"}
_BETWEEN_COLUMNS = 2
_LAST_COLUMN = 28


def render(markdown: str, width: int) -> list[Paragraph]:
    """`width` decides only whether a table has room for columns."""
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    spaced = [
        it for node in Node(parser.parse(markdown)).children for it in (*_block(node, width), GAP)
    ]
    return spaced[:-1]


def _block(node: Node, width: int) -> Iterator[Paragraph]:
    match node.type:
        case "heading":
            yield say(_inline(node).stylize_before(_HEADINGS.get(node.tag, BOLD)))
        case "bullet_list" | "ordered_list":
            for number, entry in enumerate(node.children, start=int(node.attrs.get("start", 1))):
                marker = "• " if node.type == "bullet_list" else f"{number}. "
                yield from _indented(entry, marker, " " * len(marker), width)
        case "blockquote":
            yield from _indented(node, "│ ", "│ ", width)
        case "fence" | "code_block":
            yield quote(node.content.rstrip("\n"), LIVE, lead="  ")
        case "hr":
            yield Paragraph(styled(("─" * width, MUTED)), wraps=False)
        case "table":
            rows = [row.children for part in node.children for row in part.children]
            yield from _table([[_inline(cell) for cell in row] for row in rows], width)
        case _:
            yield say(_inline(node))


def _indented(node: Node, first: str, rest: str, width: int) -> Iterator[Paragraph]:
    inside = (it for child in node.children for it in _block(child, width - len(first)))
    for number, paragraph in enumerate(inside):
        yield replace(paragraph, lead=styled((rest if number else first, MUTED), paragraph.lead))


def _table(rows: Sequence[Sequence[Content]], width: int) -> Iterator[Paragraph]:
    """In columns, of which the last may wrap. Without room for that, each row is a record."""
    heading, *body = rows
    *widths, last = (
        max(cell.cell_length for cell in cells) + _BETWEEN_COLUMNS
        for cells in zip(*rows, strict=True)
    )
    fits = sum(widths) + last - _BETWEEN_COLUMNS <= width
    if fits or sum(widths) + _LAST_COLUMN <= width or not body:
        for *leading, final in ([cell.stylize(MUTED) for cell in heading], *body):
            padded = (
                cell.truncate(room, pad=True) for cell, room in zip(leading, widths, strict=True)
            )
            yield Paragraph(final, styled(*padded), wraps=not fits)
        return
    for name, *cells in body:
        yield say(name.stylize(BOLD))
        for label, cell in zip(heading[1:], cells, strict=True):
            if cell:
                yield say(styled(label, ": ").stylize(MUTED), cell, lead="  ")


def _inline(node: Node) -> Content:
    if node.type in ("text", "code_inline"):
        return styled((node.content, LIVE if node.type == "code_inline" else ""))
    if node.type in ("softbreak", "hardbreak"):
        return styled(" " if node.type == "softbreak" else "\n")
    inside = styled(*map(_inline, node.children))
    address = str(node.attrs.get("href") or node.attrs.get("src") or "")
    if address and address != inside.plain:
        return styled(inside, (f" ({address})", MUTED))
    return inside.stylize_before(_STYLES[node.type]) if node.type in _STYLES else inside
