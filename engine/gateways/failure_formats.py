"""Finding the failing tests and the errors in what a command printed.

A gate is any shell command, so the tool is not known: every line is tried against every format.
Output is read once, a line at a time, and only a bounded part of it is kept.
"""

import re
import textwrap
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from stores.text import shorten, unstyled
from stores.work.runs import Failure

MOST_FAILURES = 40
MOST_DETAIL = 16_000
"""Characters, over all failures. Past it, a failure keeps one line."""
_FIRST_LINES, _LAST_LINES, _LONGEST_LINE = 15, 25, 240
_MOST_GUESSES, _LINES_BEFORE, _LINES_AFTER = 8, 2, 6
_MOST_RUNNING = 200


@dataclass(frozen=True, eq=False)
class _Format:
    opens: str
    """A report's first line. It may capture the `test`, its `file` and what was `said` of it."""
    closes: str | None = None
    """The line after a report. Without it, a report is the lines indented below its first."""
    locates: str | None = None
    """Captures the file from the report."""
    under_heading: bool = False
    """Its file was named on an earlier line."""
    repeats: bool = False
    """It may be about a test that has been reported already."""
    void: str | None = None
    """A report that matches is not of a failure."""


_PATH = r"(?P<file>[^\s:()]+\.\w+)"
_ONE_LINE = ""
_GO_FILE, _GO_MOVES_ON = r"(\S+_test\.go):\d+", r"(?:FAIL|PASS|ok|exit status)\b| *(?:---|===) "
_GO_RUNNING = _Format(r"=== (?:RUN|CONT|NAME) +(?P<test>\S+)$")
"""`go test -v` prints a test's messages before it says whether the test failed."""
_TESTS = (
    # pytest
    _Format(
        r"_+ (?!_ )(?:ERROR (?:at \w+ of|collecting) )?(?P<test>\S+(?:\[.*\])?) _+$",
        closes=r"=+ .* =+$|-+ Captured ",
        locates=r"(?m)^(\S+\.py):\d+: ",
        void=r"\A(?![\s\S]*^(?:E  |\S+:\d+: |Traceback|\[XPASS))",
    ),
    _Format(
        r"(?:FAILED|ERROR) (?P<file>\S+\.py)(?:::(?P<test>[^\s\[]+(?:\[.*?\])?))?"
        r"(?: - (?P<said>.*?)(?:\.\.\.)?)?$",
        closes=_ONE_LINE,
        repeats=True,
    ),
    # unittest
    _Format(
        r"(?:FAIL|ERROR): (?P<test>\w+) \([\w.]+\)(?P<said>.*)",
        closes=r"={70}$|Ran \d+ tests? in ",
        locates=r'File "(?!/)(.+?)", line',
    ),
    # jest
    _Format(r"  ● (?!Console$)(?P<test>.+)", under_heading=True, repeats=True),
    # vitest
    _Format(rf" FAIL  (?:\|\S+\| )?{_PATH}(?: > (?P<test>.+)| \[ .* \])$", closes="⎯"),
    # node's spec reporter, where a suite that failed has no error of its own
    _Format(r" *✖ (?P<test>.+) \([\d.]+ms\)$", under_heading=True, repeats=True, void=r"\A\Z"),
    # TAP
    _Format(
        r" *not ok\b(?!.*# (?i:todo|skip)) *\d* *(?:- )?(?P<test>.*)",
        closes=r" *(?:ok\b|not ok\b|# Subtest|\d+\.\.\d+$|\.\.\.$)|[^\s#]",
        locates=r"location: '(.+?):\d+",
        void="failureType: 'subtestsFailed'",
    ),
    # go test
    _Format(r" *--- FAIL: (?P<test>\S+) \(", closes=_GO_MOVES_ON, locates=_GO_FILE),
    # cargo test
    _Format(r"test (?P<test>.+) \.\.\. FAILED$", closes=_ONE_LINE),
    _Format(r"---- (?P<test>.+) stdout ----$", closes=r"failures:$|successes:$", repeats=True),
    _Format(
        rf"thread '(?P<test>.+?)' (?:\(\d+\) )?(?P<said>panicked at {_PATH}.*)",
        closes=r"$|stack backtrace:|note: run with",
        repeats=True,
    ),
)
_ERRORS = (
    # gcc, clang, mypy, javac, tsc
    _Format(rf"(?={_PATH}(?::\d+(?::\d+)?(?::| -)|\(\d+,\d+\):) (?:fatal )?error\b)"),
    # rustc and ruff, which give the place on the next line
    _Format(
        r"(?=error(?:\[\w+\])?: |[A-Z]+\d{3,4} |invalid-syntax: )",
        closes=r"$|error\b",
        locates=r"--> (\S+?):\d+",
        void=r"\A(?!.*\n *--> )",
    ),
    # go, when it panics outside a test or times out
    _Format(r"(?=panic: )", closes=_GO_MOVES_ON, locates=_GO_FILE),
    # eslint
    _Format(r"(?= +\d+:\d+ +error )", closes=_ONE_LINE, under_heading=True),
)
_PLACE = _Format(rf"(?={_PATH}:\d+(?::\d+)?: (?!note:|\w*[Ww]arning:)\S)")
"""As go, flake8 and many others give an error. Some programs log in this way too."""
_HEADING = re.compile(rf" ?(?:FAIL +|test at )?{_PATH}(?::\d+:\d+| \([\d.]+ m?s\))?$")
_SUSPECT = re.compile(
    r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|Traceback|Segmentation fault|\w+(?:Error|Exception))\b"
    r"|(?i:\bassert(?:ion)?\b|\b(?:error|fatal|failed|failure|panic):|\bnot found$)"
)
_OF_NO_USE = re.compile(r"[( ]node:[a-z_]+[/:]|\(<anonymous>\)$|^-{70}$|^ *(?:---$|duration_ms:)")
"""The test runner's own stack frames and rules."""
_OPENERS = [(re.compile(it.opens), it) for it in (*_TESTS, _GO_RUNNING, *_ERRORS, _PLACE)]
_TEST_OPENERS = _OPENERS[: len(_TESTS) + 1]


@dataclass
class _Report:
    """The lines about one failure, of which a long run keeps its two ends."""

    format: _Format
    test: str | None
    file: str | None
    indent: int
    first: list[str] = field(default_factory=list)
    last: deque[str] = field(default_factory=lambda: deque(maxlen=_LAST_LINES))
    count: int = 0

    def ends_at(self, line: str) -> bool:
        if self.format.closes is not None:
            return bool(re.match(self.format.closes, line))
        return bool(line) and _indent(line) <= self.indent

    def add(self, line: str) -> None:
        if not _OF_NO_USE.search(line):
            self.count += 1
            (self.first if len(self.first) < _FIRST_LINES else self.last).append(line)

    @property
    def detail(self) -> str:
        cut = self.count - len(self.first) - len(self.last)
        lines = [*self.first, *([f"[{cut} lines left out]"] if cut else []), *self.last]
        return textwrap.dedent("\n".join(lines)).strip("\n")


@dataclass
class _Found:
    most: int
    kept: list[Failure] = field(default_factory=list)
    left_out: set[int] = field(default_factory=set)

    def add(self, new: Failure, repeats: bool = False) -> None:
        same = [n for n, old in enumerate(self.kept) if repeats and old.test == new.test]
        here = [n for n in same if self.kept[n].file == new.file]
        # pytest's report names the file that raised, and only its summary the file of the test.
        if same and (here or not (new.detail and new.file) or self._says(same[0], new)):
            self._merge((here or same)[0], new)
        elif new in self.kept:
            return
        elif len(self.kept) < self.most:
            self.kept.append(new)
        else:
            self.left_out.add(hash(new.test or new.detail))

    def _says(self, index: int, new: Failure) -> bool:
        return self.kept[index].file is None or new.detail in self.kept[index].detail

    def _merge(self, index: int, new: Failure) -> None:
        old = self.kept[index]
        known = new.detail in old.detail or len(old.detail) > MOST_DETAIL
        detail = old.detail if known else f"{old.detail}\n{new.detail}".strip("\n")
        self.kept[index] = old.but(file=new.file or old.file, detail=detail)


class _Reader:
    def __init__(self) -> None:
        self.certain, self.places = _Found(MOST_FAILURES), _Found(MOST_FAILURES)
        self.guesses: dict[str, list[str]] = {}
        self._running: dict[str | None, str] = {}
        self._report: _Report | None = None
        self._heading: str | None = None

    def read(self, lines: Iterable[str]) -> None:
        before: deque[str] = deque(maxlen=_LINES_BEFORE)
        guess: list[str] = []
        wanted = 0
        for line in lines:
            if not self._take(line) and not wanted and (new := self._guess(line, before)):
                guess, wanted = new, _LINES_AFTER
            elif wanted:
                guess.append(line)
                wanted -= 1
            before.append(line)
        self._close()

    def _take(self, line: str) -> bool:
        """Whether the line gives a place, and so is kept even if no test or error is found."""
        if self._report and self._report.ends_at(line):
            self._close()
        in_test = bool(self._report and self._report.test)  # Which may quote any error.
        for opener, form in _TEST_OPENERS if in_test else _OPENERS:
            if match := opener.match(line):
                self._close()
                self._report = self._open(form, match)
                return form is _PLACE
        if self._report:
            self._report.add(line)
        elif heading := _HEADING.match(line):
            self._heading = heading["file"]
        return False

    def _open(self, form: _Format, match: re.Match[str]) -> _Report:
        groups, line = match.groupdict(), match.string
        file = self._heading if form.under_heading else groups.get("file")
        test = groups.get("test") or (file if "test" in groups else None)
        if file and file.endswith(".py") and test:  # As pytest heads its report.
            test = re.sub(r"::(?![^\[]*\])", ".", test)
        report = _Report(form, test, file, _indent(line))
        if "test" not in groups:
            report.add(f"{file}:{line.strip()}" if form.under_heading and file else line)
        elif said := (groups.get("said") or "").strip():
            report.add(said)
        return report

    def _close(self) -> None:
        report, self._report = self._report, None
        if report is None:
            return
        form, test = report.format, report.test
        detail = "\n".join(filter(None, [self._running.pop(test, ""), report.detail]))
        if form is _GO_RUNNING:
            if detail:
                self._running[test] = detail[-MOST_DETAIL:]
            if len(self._running) > _MOST_RUNNING:
                del self._running[next(iter(self._running))]
        elif form.void is None or not re.search(form.void, detail, re.MULTILINE):
            place = form.locates and re.search(form.locates, detail)
            failure = Failure(test=test, file=place[1] if place else report.file, detail=detail)
            (self.places if form is _PLACE else self.certain).add(failure, form.repeats)

    def _guess(self, line: str, before: Iterable[str]) -> list[str] | None:
        """Lines that differ only in their numbers count once, so a flood hides nothing."""
        if not _SUSPECT.search(line) or (kind := re.sub(r"\d+", "", line)) in self.guesses:
            return None
        if len(self.guesses) == _MOST_GUESSES:  # The first few stay, and the latest.
            del self.guesses[list(self.guesses)[_MOST_GUESSES // 2]]
        return self.guesses.setdefault(kind, [*before, line])


def find_failures(streams: Iterable[Iterable[str]], root: str = "") -> tuple[list[Failure], int]:
    """Those that are kept, and how many more there were. Paths below `root` become relative."""
    reader = _Reader()
    for lines in streams:
        reader.read(_plain(line, root) for line in lines)
    if reader.certain.kept:
        return _within_limit(_without_parents(reader.certain.kept)), len(reader.certain.left_out)
    guesses = [Failure(detail="\n".join(lines).strip("\n")) for lines in reader.guesses.values()]
    return _within_limit([*reader.places.kept, *guesses]), len(reader.places.left_out)


def _plain(line: str, root: str) -> str:
    """As a terminal would leave it, where a carriage return starts the line again."""
    line = unstyled(line.rstrip().rpartition("\r")[2]).rstrip()
    if root:
        line = line.replace(f"file://{root}/", "").replace(f"{root}/", "")
    return shorten(line, _LONGEST_LINE)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _without_parents(failures: list[Failure]) -> list[Failure]:
    """A Go test fails with any of its subtests."""
    parents = {it.test.rpartition("/")[0] for it in failures if it.test}
    return [it for it in failures if it.detail or it.test not in parents]


def _within_limit(failures: list[Failure]) -> list[Failure]:
    kept, room = [], MOST_DETAIL
    for failure in failures:
        kept.append(failure if len(failure.detail) <= room else failure.but(detail=failure.gist))
        room -= len(kept[-1].detail)
    return kept
