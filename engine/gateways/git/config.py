"""Reading git's configuration as one working tree sees it."""

from dataclasses import dataclass

from engine.gateways.git.commands import Git


@dataclass(frozen=True)
class Entry:
    key: str
    value: str
    file: str | None
    """Absolute. None for a setting from the environment."""


async def read_config(git: Git, pattern: str) -> list[Entry]:
    """In the order that git reads them, so the last value of a key is the one in force."""
    listing = await git.read_or_none("config", "-z", "--show-origin", "--get-regexp", pattern)
    fields = (listing or "").split("\0")[:-1]
    entries = []
    for source, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        kind, _, name = source.partition(":")
        file = str((git.directory / name).resolve()) if kind == "file" else None
        entries.append(Entry(key, value if has_value else "true", file))
    return entries
