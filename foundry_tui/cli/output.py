"""Printing. Text is cleaned on its way out, so only Foundry's own styling reaches the terminal."""

import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeAlias

import click

from foundry_tui.text import clean


@dataclass(frozen=True)
class Styled:
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


Cell: TypeAlias = str | Styled


def bold(text: str) -> Styled:
    return Styled(text, bold=True)


def dim(text: str) -> Styled:
    return Styled(text, dim=True)


def mark(ok: bool) -> Styled:
    return Styled("✓", "green") if ok else Styled("✗", "red")


def allows_colour(err: bool = False) -> bool:
    """Whether colour and animation are welcome on this stream."""
    terminal = (sys.stderr if err else sys.stdout).isatty()
    return terminal and os.environ.get("TERM") != "dumb"


def echo(*cells: Cell, err: bool = False) -> None:
    colourful = allows_colour(err) and not os.environ.get("NO_COLOR")
    click.echo("".join(_render(cell, colourful) for cell in cells), err=err)


def warn(text: str) -> None:
    echo(Styled("Warning: ", "yellow"), text, err=True)


def echo_json(value: object) -> None:
    """Escaped to ASCII, so that no control code can ride along."""
    click.echo(json.dumps(value, indent=2))


def echo_table(
    rows: Sequence[Sequence[Cell]], indent: str = "", notes: Sequence[Cell] = ()
) -> None:
    """A row's note goes on a line of its own below it."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row, note in zip_longest(rows, notes):
        used = max((n for n, cell in enumerate(row) if _text(cell)), default=0)
        cells: list[Cell] = [indent]
        for cell, width in zip(row[:used], widths, strict=False):
            cells += [cell, " " * (width - _width(cell) + 2)]
        echo(*cells, row[used])
        if note:
            echo(note)


def echo_fields(fields: Iterable[tuple[str, object]]) -> None:
    """A field that is None has no line."""
    known = [(f"{name}:", value) for name, value in fields if value is not None]
    width = max(len(name) for name, _ in known) + 1
    for name, value in known:
        hanging = str(value).replace("\n", "\n" + " " * width)
        echo(dim(name.ljust(width)), value if isinstance(value, Styled) else hanging)


def indented(text: str, by: int) -> str:
    return "\n".join(" " * by + line for line in text.rstrip().split("\n"))


def _text(cell: Cell) -> str:
    return clean(cell if isinstance(cell, str) else cell.text)


def _width(cell: Cell) -> int:
    text = _text(cell)
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide


def _render(cell: Cell, colourful: bool) -> str:
    if isinstance(cell, str) or not colourful:
        return _text(cell)
    return click.style(_text(cell), fg=cell.colour, bold=cell.bold or None, dim=cell.dim or None)
