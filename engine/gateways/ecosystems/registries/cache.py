"""Registries' answers, kept on disk for as long as each registry allows."""

import re
from datetime import timedelta
from pathlib import Path

from stores import times
from stores.files import write_atomically
from stores.record import Record, Timestamp
from stores.text import digest

_USUAL_SECONDS = 300
_LONGEST_SECONDS = 3600


class Release(Record):
    version: str
    withdrawn: bool = False
    """Yanked, retired or deprecated."""
    requires: str = ""
    """The versions of Python that it works with."""
    ahead_of_latest: bool = False
    """Published to npm under another tag, such as `next`."""


class Answer(Record):
    releases: tuple[Release, ...]
    fresh_until: Timestamp
    etag: str | None = None


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, url: str) -> Answer | None:
        try:
            return Answer.model_validate_json(self._path(url).read_bytes())
        except (OSError, ValueError):
            return None

    def put(
        self, url: str, releases: tuple[Release, ...], cache_control: str, etag: str | None
    ) -> None:
        fresh_until = times.now() + timedelta(seconds=_lifetime(cache_control.lower()))
        answer = Answer(releases=releases, fresh_until=fresh_until, etag=etag)
        write_atomically(self._path(url), answer.model_dump_json(exclude_defaults=True).encode())

    def _path(self, url: str) -> Path:
        return self._folder / f"{digest(url)}.json"


def _lifetime(cache_control: str) -> int:
    if "no-cache" in cache_control or "no-store" in cache_control:
        return 0
    stated = re.search(r"\bmax-age=(\d+)", cache_control)
    return min(int(stated[1]), _LONGEST_SECONDS) if stated else _USUAL_SECONDS
