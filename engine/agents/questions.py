"""Reading the questions that an agent writes for its owner, one to a line of a file."""

import json
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from engine.core import StepContext
from engine.gateways.agents.streams.common import json_object
from engine.work import lifecycle
from stores import times
from stores.database import Tx
from stores.disk import api_keys
from stores.events import Payload
from stores.formats import limits
from stores.text import one_line, storable
from stores.work.items import Question
from stores.work.messages import QuestionAsked, questions_of

MOST_OPEN = 5
"""So that an agent which misuses the file cannot bury its owner. More are left out."""
_MOST_OPTIONS = 9
_LONGEST = 2000


def parse(written: str) -> dict[str, tuple[str, ...]]:
    """Each question with its options. A line is plain words, or an object that has `question`."""
    found = {}
    for line in [written] if json_object(written) else re.split("[\r\n]", written):
        given = {key.strip().lower(): value for key, value in (json_object(line) or {}).items()}
        text, options = given.get("question"), given.get("options")
        if text := one_line(text if isinstance(text, str) else line, _LONGEST):
            offered = (one_line(str(it)) for it in options) if isinstance(options, list) else ()
            found[text] = tuple(filter(None, offered))[:_MOST_OPTIONS]
    return found


class QuestionReader:
    """Within an item, the same words are only ever one question."""

    def __init__(self, step: StepContext, session_id: str) -> None:
        self._step = step
        self._session_id = session_id
        resources = step.resources()
        self._file = resources and resources.questions_of(session_id)
        self._seen = ""

    async def look(self, *, ended: bool) -> None:
        """Until the agent has ended, a last line that is not finished may still grow."""
        written = _read(self._file) if self._file else ""
        written = written if ended or json_object(written) else written.rpartition("\n")[0]
        if written != self._seen:
            found = parse(api_keys.masked(written))
            await self._step.observe(lambda tx: self._record(tx, found))
            self._seen = written

    def _record(self, tx: Tx, found: dict[str, tuple[str, ...]]) -> list[Payload]:
        item_id = self._step.item.id
        known = {it.text for it in questions_of(tx, item_id)}
        new = [
            Question(text=text, options=options, session_id=self._session_id, asked_at=times.now())
            for text, options in found.items()
            if text not in known
        ]
        item = lifecycle.change(
            tx, item_id, lambda it: it.but(questions=(*it.questions, *new)[:MOST_OPEN])
        )
        return [QuestionAsked(item_id=item_id, question=it) for it in new if it in item.questions]


def _read(path: Path) -> str:
    """A link could lead to a file that its sandbox hides, and a pipe would never end."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(path, "rb", opener=lambda name, _: os.open(name, flags)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            content = file.read(limits.AGENT_RECORD)
            return storable(content.decode(json.detect_encoding(content), errors="replace"))
    return ""
