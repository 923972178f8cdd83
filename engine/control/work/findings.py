"""Where in a change its reviewer's findings belong."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from engine.change.payloads import RetryRequested, TaskReviewed
from engine.change.verdict import Finding
from engine.control.work.quotes import as_quoted, lines_of
from engine.control.work.reading import Diff
from stores import events
from stores.database import Tx
from stores.errors import FoundryError
from stores.record import Record
from stores.store import Store
from stores.text import one_line

_LINE = re.compile(r"(?::|#L|`?,? line )(\d{1,9})\b")
_NAME = re.compile(r"[^\s`'\"(\[*]+$")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s+")
_LONGEST_PATH = 4096


class Review(Record):
    """What a `task_reviewed` event has to say of lines."""

    findings: tuple[Finding, ...] = ()
    diagnosis: str | None = None
    finding: str | None = None
    gaps: tuple[str, ...] | None = None
    review: str = ""
    commit: str | None = None


class QuotedFinding(Finding):
    code: str | None = None
    """Its line as the reviewer read it, if a rebase or an edit may have moved that since."""


async def findings_on(
    store: Store, item_id: str, attempt: int | None, diff: Diff
) -> list[QuotedFinding]:
    """Those of the review of that attempt, or of the last."""
    review = await store.db.read(lambda tx: _review_of(tx, item_id, attempt))
    found = [QuotedFinding(**dict(it)) for it in placed(review, [it.path for it in diff.files])]
    if not (diff.work and review.commit) or review.commit == diff.work.tip:
        return found
    as_reviewed, read = replace(diff.work, tip=review.commit), {}
    for path in {it.file for it in found}:
        with suppress(FoundryError):  # There is no such text file, or git has pruned the commit.
            read[path] = dict(enumerate(map(as_quoted, await lines_of(as_reviewed, path)), start=1))
    return [it.but(code=read.get(it.file, {}).get(it.line)) for it in found]


def _review_of(tx: Tx, item_id: str, attempt: int | None) -> Review:
    number, by_attempt = 1, {}
    for logged in events.of_item(tx, item_id, [TaskReviewed.EVENT, RetryRequested.EVENT]):
        if logged.event.event_type == RetryRequested.EVENT:
            number += 1
        else:
            by_attempt[number] = logged.event.payload
    return Review.model_validate(by_attempt.get(attempt or number, {}))


def placed(reviewed: Review, paths: Collection[str]) -> list[Finding]:
    """The typed ones, then any other line that its prose names. A summary only adds to those."""
    found = [it.but(file=_file_named(it.file, paths) or it.file) for it in reviewed.findings]
    verdicts = [reviewed.diagnosis, reviewed.finding, *(reviewed.gaps or ())]
    for texts in (verdicts, [reviewed.review]):
        taken = {(it.file, it.line) for it in found}
        named = (it for text in texts if text for it in _named_in(text, paths))
        found += dict.fromkeys(it for it in named if (it.file, it.line) not in taken)
    return found


def _named_in(text: str, paths: Collection[str]) -> Iterator[Finding]:
    """Each has its sentence, and those after it that name no other line."""
    for paragraph in text.split("\n"):
        groups: list[tuple[list[tuple[str, int]], list[str]]] = []
        for sentence in _SENTENCE_END.split(paragraph):
            named = [
                (file, int(match[1]))
                for match in _LINE.finditer(sentence)
                if (file := _file_named(sentence[: match.start()][-_LONGEST_PATH:], paths))
            ]
            if named:
                groups.append((named, [sentence]))
            elif groups:
                groups[-1][1].append(sentence)
        for named, sentences in groups:
            said = one_line(" ".join(sentences)).removeprefix("- ")
            yield from (Finding(file=file, line=line, text=said) for file, line in named)


def _file_named(words: str, paths: Collection[str]) -> str | None:
    """The changed file that these words end in: by its path, a longer one, or a unique ending."""
    token = _NAME.search(words)
    name = token[0] if token else ""
    for path in sorted((it for it in paths if words.endswith(it)), key=len, reverse=True):
        before = name[: -len(path)]
        if before in ("", "./", "a/", "b/") or (before[0], before[-1]) == ("/", "/"):
            return path
    endings = [path for path in paths if path.endswith(f"/{name}")]
    return endings[0] if len(endings) == 1 else None
