"""Reading the Rust Foundry's JSON, which writes null where a key does not apply."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from stores.errors import SettingsError
from stores.formats import limits
from stores.record import Json, Record
from stores.settings.document import parse_json, validate
from stores.text import storable


class Lists(Record):
    """Of `work-items.json` or `campaigns.json`. Entries are checked one by one."""

    version: Literal[1] = 1
    items: list[Any] = Field(default_factory=list)
    campaigns: list[Any] = Field(default_factory=list)
    initiatives: list[Any] = Field(default_factory=list)
    findings: list[Any] = Field(default_factory=list)


def lists_in(path: Path) -> Lists:
    """A file that is absent or blank is empty."""
    content = content_of(path)
    if not content.decode("utf-8-sig", errors="replace").strip():
        return Lists()
    return validate(Lists, parse_json(content, path, limits.BULK), path)


def content_of(path: Path) -> bytes:
    try:
        return limits.read(path, limits.BULK)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None


def placed(path: Path, name: str, entries: list[Any]) -> Iterator[tuple[str, Any]]:
    """Each entry, after where to tell the owner that it is."""
    for number, entry in enumerate(entries):
        known_as = isinstance(entry, dict) and (entry.get("name") or entry.get("id"))
        yield f"{path.name}, {name}[{number}]" + f" ({known_as})" * bool(known_as), entry


def fields_of(entry: object, where: str) -> Json:
    if not isinstance(entry, dict):
        raise SettingsError(f"{where}: should be an object")
    return {key: value for key, value in entry.items() if value is not None}


def keys_lost(written: object, kept: Record) -> set[str]:
    """Those that say something, and that the record made of them does not have."""
    return set(_missing(written, kept.model_dump(mode="json", by_alias=True)))


def _missing(written: object, kept: object) -> Iterator[str]:
    if isinstance(written, list) and isinstance(kept, list):
        for pair in zip(written, kept, strict=False):
            yield from _missing(*pair)
    elif isinstance(written, dict) and isinstance(kept, dict):
        for key, value in written.items():
            if key in kept:
                yield from (f"{key}.{inner}" for inner in _missing(value, kept[key]))
            elif value:
                yield storable(key)
