"""Which findings can be posted beside their lines. A forge refuses a line outside its diff."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.change.verdict import Finding
from stores.formats import limits

MOST_LINE_COMMENTS = 25
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")


def on_added_lines(findings: Sequence[Finding], diff: Path) -> tuple[Finding, ...]:
    """Blocking. In their order, and each only once."""
    wanted = {place_of(finding) for finding in findings}
    added = wanted.intersection(_added_lines(diff))
    placed = dict.fromkeys(it for it in findings if place_of(it) in added and it.text.strip())
    return tuple(placed)[:MOST_LINE_COMMENTS]


def place_of(finding: Finding) -> tuple[str, int]:
    return posixpath.normpath(finding.file), finding.line


def _added_lines(diff: Path) -> Iterator[tuple[str, int]]:
    path, number = "", None
    with diff.open("rb") as file:
        for line in limits.lines(file, limits.LINE):
            if line.startswith(b"diff --git "):
                path, number = "", None
            elif hunk := _HUNK.match(line):
                number = int(hunk[1])
            elif number is None:
                if line.startswith(b"+++ b/"):
                    path = line[6:].decode(errors="replace").rstrip("\t\n")
            elif line.startswith((b"+", b" ", b"\n")):
                if line.startswith(b"+"):
                    yield path, number
                number += 1
