"""A change, with a chapter for each file and remarks under their lines."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

from textual.content import Content

from engine.control.work.diffs import ChangedFile
from foundry_tui.reading import code, remarks
from foundry_tui.reading.hunks import NOTHING, Hunks, Line
from foundry_tui.reading.passages import GAP, Chapter, Notes, Paragraph, Passage, say
from foundry_tui.reading.remarks import Remark
from foundry_tui.styles import BAD, BOLD, CAUTION, GOOD, LIVE, MUTED, dotted, flat, styled
from stores.work.reading import ReadFile

_BETWEEN_SIDES = styled((" │", MUTED))


@dataclass(frozen=True)
class Change:
    """All that the page shows."""

    files: Sequence[Hunks] = ()
    remarks: Sequence[Remark] = ()
    read: Collection[ReadFile] = frozenset()
    commit: str | None = None
    """The one that holds it, unless that would not explain the numbers on both sides."""
    otherwise: str = ""
    """What to say if there are no files."""


@dataclass(frozen=True)
class Heading(Notes):
    """A file's name, and then the remarks that have no line on the page to go under."""

    remarks: Sequence[Remark] = ()


@dataclass(frozen=True)
class Rows:
    """A file's lines. Every row leaves its first cell to the cursor."""

    hunks: Hunks
    side_by_side: bool
    colour: bool
    remarks: dict[int, list[Remark]] = field(default_factory=dict)
    """By the index of their line."""

    @property
    def end(self) -> int:
        """At least the number of rows, and known without indexing the file."""
        return self.hunks.file.lines

    def read(self, at: int) -> tuple[Sequence[Paragraph], int]:
        hunks, shown = self.hunks, self.lines_at(at)
        lines = {line: hunks[line] for line in shown}
        text = Content(" ".join(it.text for it in lines.values()))  # Searched, and never drawn.
        said = [
            paragraph
            for line in shown
            for remark in self.remarks.get(line, ())
            for paragraph in remarks.paragraphs(remark, lines[line].text)
        ]
        following = at + 1 if at + 1 < self._count else self.end
        return [Paragraph(text, lay_out=partial(self._rows, at, lines)), *said], following

    def before(self, at: int) -> int:
        return max(0, min(at, self._count) - 1)

    def candidates(self, text: str) -> Sequence[int]:
        return sorted({*map(self.row_of, [*self.hunks.holding(text), *self.remarks])})

    def lines_at(self, row: int) -> list[int]:
        if not self.side_by_side:
            return [row]
        left, right, _ = self.hunks.side_by_side
        return sorted({left[row], right[row]} - {NOTHING})

    def row_of(self, line: int) -> int:
        return self.hunks.side_by_side[2][line] if self.side_by_side else line

    @property
    def _count(self) -> int:
        return len(self.hunks.side_by_side[0] if self.side_by_side else self.hunks)

    def _rows(self, at: int, lines: dict[int, Line], width: int) -> list[Content]:
        first = min(lines)
        if lines[first].sign == "@":
            heading = code.drawn(lines[first], None, colour=self.colour)
            return [styled(" ", heading).truncate(width, ellipsis=True)]
        if not self.side_by_side:
            return self._side(first, lines, width, old=True, new=True)
        left, right, _ = self.hunks.side_by_side
        half = (width - _BETWEEN_SIDES.cell_length) // 2
        sides = (
            self._side(left[at], lines, half, old=True),
            self._side(right[at], lines, half, new=True),
        )
        pairs = zip_longest(*sides, fillvalue=Content(" " * half))
        return [Content.assemble(old, _BETWEEN_SIDES, new) for old, new in pairs]

    def _side(
        self, at: int, lines: dict[int, Line], width: int, *, old: bool = False, new: bool = False
    ) -> list[Content]:
        if at == NOTHING:
            return []
        line = lines[at]
        gutter = self._gutter(line, old, new)
        drawn = code.drawn(line, self.hunks.partner(at), colour=self.colour)
        first, *rest = code.folded(drawn, line.sign, width - len(gutter), colour=self.colour)
        hanging = styled(("↪ ".rjust(len(gutter)), MUTED))
        return [gutter + first, *(hanging + row for row in rest)]

    def _gutter(self, line: Line, old: bool, new: bool) -> Content:
        numbers = [line.old if line.sign != "+" else ""] * old
        numbers += [line.new if line.sign != "-" else ""] * new
        shown = "".join(f" {number:>{self.hunks.digits}}" for number in numbers)
        return styled((shown, MUTED), (f" {line.sign} ", code.SIGN_STYLES.get(line.sign, "")))


def diff_chapters(change: Change, *, side_by_side: bool, colour: bool) -> list[Chapter]:
    by_path = defaultdict(list)
    for remark in change.remarks:
        by_path[remarks.path_of(remark)].append(remark)
    chapters: list[Chapter] = []
    for position, hunks in reversed([*enumerate(change.files)]):  # A path can come twice.
        file = hunks.file
        has_two_sides = side_by_side and not {"new", "deleted"} & {*file.remarks}
        rows = Rows(hunks, has_two_sides, colour)
        unplaced: list[Remark] = []
        for remark in by_path.pop(file.path, ()):
            line = remarks.line_of(remark, hunks, change.commit)
            (unplaced if line is None else rows.remarks.setdefault(line, [])).append(remark)
        chapters.append(_chapter(str(position), rows, unplaced, file.as_read in change.read))
    elsewhere = [remark for each in by_path.values() for remark in each]
    if elsewhere or not chapters:
        title = "Outside this change" if chapters else change.otherwise
        heading = _heading(say((title, MUTED), lead=" "), elsewhere)
        chapters.append(Chapter("", [heading, Notes.of(GAP)]))
    return chapters[::-1]


def tally(files: Sequence[ChangedFile]) -> Content:
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    counts = [
        styled((f"+{added:,}" * bool(added), GOOD)),
        styled((f"−{removed:,}" * bool(removed), BAD)),
    ]
    return Content(" ").join(filter(None, counts))


def _chapter(key: str, rows: Rows, unplaced: list[Remark], is_read: bool) -> Chapter:
    file = rows.hunks.file
    counts, name = tally([file]), file.path.replace("\n", "␊").replace("\x1b", "␛")
    about = dotted((name, BOLD), counts, *((flat(it), MUTED) for it in file.remarks))
    title = say(
        dotted(about, ("read" * is_read, GOOD)), lead=(" ✓ ", GOOD) if is_read else (" ■ ", LIVE)
    )
    passages: list[Passage] = [_heading(title, unplaced), rows, Notes.of(GAP)]
    said = len(unplaced) + sum(map(len, rows.remarks.values()))
    note = [styled((f"◆{said}" * bool(said), CAUTION)), styled(("✓", GOOD)) if is_read else counts]
    return Chapter(key, passages, styled(flat(name)), Content(" ").join(filter(None, note)))


def _heading(title: Paragraph, unplaced: Sequence[Remark]) -> Heading:
    return Heading([[title], *(remarks.paragraphs(it, None) for it in unplaced)], unplaced)
