"""Remembering, across a crash, which of a step's effects are done."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from engine.gateways.crash_points import crash_scope
from stores.disk.files import write_atomically

T = TypeVar("T")


class Journal:
    def __init__(
        self, folder: Path, on_progress: Callable[[], Awaitable[None]], prefix: str = ""
    ) -> None:
        self._prefix = prefix
        self._folder = folder
        self._on_progress = on_progress

    def within(self, label: str) -> "Journal":
        return Journal(self._folder, self._on_progress, f"{self._prefix}{label}-")

    async def once(self, name: str, result: type[T], effect: Callable[[], Awaitable[T]]) -> T:
        """Run `effect`, or return what it returned before the restart.

        An effect that was cut short is run again, so it must look before it acts. One that
        finished is not, which lets a replay reach a running gate without disturbing its files.
        """
        name = self._prefix + name
        entry, adapter = self._folder / f"{name}.json", TypeAdapter(result)
        if entry.exists():
            return adapter.validate_json(entry.read_bytes())
        with crash_scope(name):
            value = await effect()
        await asyncio.to_thread(write_atomically, entry, adapter.dump_json(value, by_alias=True))
        await self._on_progress()
        return value
