"""One settings file: read strictly by commands, forgivingly by a running engine."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from stores.disk.files import write_atomically
from stores.disk.locks import take_lock
from stores.errors import SettingsError
from stores.formats import limits
from stores.home import Home
from stores.settings.broken_edits import may_tighten
from stores.settings.document import CAPS_NOTHING, Document, parse

D = TypeVar("D", bound=Document)


class SettingsFile(Generic[D]):
    def __init__(
        self, home: Home, path: Path, model: type[D], on_read: Callable[[D], None] = lambda _: None
    ) -> None:
        self._on_read = on_read
        self.path = path
        self._home = home
        self.model = model
        self._last_good = home.last_good / f"{model.__name__.lower()}.json"
        self._parsed: tuple[bytes, D] | None = None
        self._remembered: D | None = None

    def read(self) -> D:
        """The file as it is now, or the defaults if there is none. Raises SettingsError."""
        try:
            content = limits.read(self.path, limits.DOCUMENT)
        except FileNotFoundError:
            if self.path.is_symlink():
                raise SettingsError(f"{self.path}: a link to a file that is not there") from None
            content = b"{}"
        except OSError as error:
            raise SettingsError(f"{self.path}: {error.strerror}") from None
        if self._parsed is None or self._parsed[0] != content:
            self._parsed = content, self._parse(content)
        return self._parsed[1]

    def current(self) -> D:
        """Like `read`, but a broken edit leaves the last good value in force, across restarts."""
        try:
            value = self.read()
        except SettingsError:
            if self._remembered is None and not self._last_good.exists():
                raise
            return self._remembered or self._parse(self._last_good.read_bytes())
        if not self.path.exists():  # The defaults are nobody's choice, so no fallback either.
            self._forget()
        elif value is not self._remembered and self._home.root.exists():
            self._remember(value)
        return value

    def doubt(self) -> str | None:
        """Its problem, unless it has a last good value that is no wider than the owner meant."""
        if (problem := self.problem()) is None or CAPS_NOTHING in problem:
            return problem
        with suppress(SettingsError, OSError):
            if not may_tighten(_pretty(self.current()), limits.read(self.path, limits.DOCUMENT)):
                return None
        return problem

    def problem(self) -> str | None:
        try:
            self.read()
        except SettingsError as error:
            return str(error)
        return None

    async def update(self, change: Callable[[D], D]) -> D:
        """Apply `change` to the file as it stands, with every other writer shut out."""
        self._home.create()
        lock = await take_lock(self._home.locks / f"{self.path.name}.lock", timeout=30)
        if lock is None:
            raise SettingsError(f"{self.path} is being written by another process. Try again.")
        with lock:
            value = change(self.read())
            await asyncio.to_thread(write_atomically, self.path, _pretty(value))
            self._remember(value)
        return value

    def _parse(self, content: bytes) -> D:
        value = parse(self.model, content, self.path)
        self._on_read(value)
        return value

    def _forget(self) -> None:
        self._remembered = None
        with suppress(OSError):
            self._last_good.unlink()

    def _remember(self, value: D) -> None:
        self._remembered = value
        content = _pretty(value)
        with suppress(OSError):  # A full disk must not make good settings unreadable.
            if not self._last_good.exists() or self._last_good.read_bytes() != content:
                write_atomically(self._last_good, content)


def _pretty(document: Document) -> bytes:
    return json.dumps(document.to_json(), indent=2, ensure_ascii=False).encode() + b"\n"
