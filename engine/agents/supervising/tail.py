"""Following a running session's transcript for whatever calls for a look."""

import time
from contextlib import suppress

from engine.agents.supervising.signs import Matched, Repeating, Signs
from engine.gateways.agents.streams import parse_line
from engine.gateways.agents.transcript import Receipt
from stores.disk.files import size_of
from stores.formats import limits
from stores.work.sessions import AgentSession


class Tail:
    """It starts from the top, so a new engine counts the same repeats as the one before."""

    def __init__(self, session: AgentSession, signs: Signs) -> None:
        self.session, self.signs = session, signs
        self.offset = 0
        self.receipts = set[str]()
        self.repeats: list[tuple[int, Repeating]] = []
        """Each with the offset at which its line ends."""
        self.match: tuple[int, Matched] | None = None
        """The latest."""
        self._size, self._grew_at = 0, time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._grew_at

    def has_grown(self) -> bool:
        size, before = size_of(self.session.transcript), self._size
        if size != before:
            self._size, self._grew_at = size, time.monotonic()
        return size != before

    def read(self, *, ended: bool) -> "Tail":
        """Blocking."""
        with suppress(FileNotFoundError), self.session.transcript.open("rb") as file:
            file.seek(self.offset)
            for line in limits.lines(file, limits.LINE):
                if not (ended or line.endswith(b"\n") or limits.is_cut(line, limits.LINE)):
                    break
                self.offset = file.tell()
                self._take(line)
        return self

    def _take(self, line: bytes) -> None:
        for event in parse_line(self.session.stream, line):
            if isinstance(event, Receipt):
                self.receipts.add(event.id)
            elif isinstance(sign := self.signs.read(event), Repeating):
                self.repeats.append((self.offset, sign))
            elif sign:
                self.match = self.offset, sign
