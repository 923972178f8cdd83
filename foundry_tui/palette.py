"""The palette: what the screen advises, the keys that work on it, and every `foundry` command."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.markup import escape

from foundry_tui import commands
from foundry_tui.advice import RUN_ADVICE, advice_on
from foundry_tui.commands import FOUNDRY
from foundry_tui.keys import keys_of
from foundry_tui.styles import styled

_NOT_LISTED = ("command_palette", RUN_ADVICE.action)


class _Entry(NamedTuple):
    name: str
    about: str
    run: Callable[[], object]


def likeness(query: str, name: str, about: str) -> float:
    """0 unless every word occurs. The whole name counts most, and its description least."""
    wanted, name = query.casefold().split(), name.casefold()
    own = name.split()
    if wanted in (own, own[1:] if own[0] == FOUNDRY else None):
        return 1
    if all(any(word.startswith(each) for word in own) for each in wanted):
        return 0.75
    if all(each in name for each in wanted):
        return 0.5
    return 0.25 if all(each in f"{name} {about.casefold()}" for each in wanted) else 0


class Palette(Provider):
    async def startup(self) -> None:
        self._entries = list(self._listed())

    async def discover(self) -> Hits:
        for entry in self._entries:
            yield DiscoveryHit(styled(entry.name), entry.run, entry.name, escape(entry.about))

    async def search(self, query: str) -> Hits:
        line = f"{FOUNDRY} {query.strip().removeprefix(f'{FOUNDRY} ')}"
        found = [(likeness(query, it.name, it.about), it) for it in self._entries]
        if (typed := commands.command_of(line)) and not any(score > 0.25 for score, _ in found):
            found.append((1, self._running(line, typed.summary)))  # It has its arguments already.
        for place, (score, entry) in enumerate(found):
            if score:  # Of equals, the first listed comes first.
                rank = score - place / 10_000
                yield Hit(rank, styled(entry.name), entry.run, entry.name, escape(entry.about))

    def _listed(self) -> Iterator[_Entry]:
        for line in advice_on(self.screen):
            yield self._running(line, "Shown on this screen")
        for key in keys_of(self.screen):
            binding = key.binding
            if not (key.is_a_move or key.obstacle or binding.action in _NOT_LISTED):
                run = partial(self.app.run_action, binding.action, key.owner)
                yield _Entry(binding.description, f"{key.names[0]}  {binding.tooltip}", run)
        for command in commands.every_command():
            yield self._running(f"{FOUNDRY} {command.name}", command.summary)

    def _running(self, line: str, about: str) -> _Entry:
        return _Entry(line, about, partial(self.app.run_action, f"command({line!r})"))
