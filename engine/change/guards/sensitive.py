"""Finding what a commit adds that should never land unseen: secrets and very large files.

The files are compared by the secrets that they hold, not line by line, so a secret that only moves,
within a file or between two, is not an added one.
"""

import asyncio
import json
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from itertools import chain

from engine.gateways.git import Repository
from engine.gateways.git.blobs import (
    LARGEST_FILE,
    Blob,
    FileChange,
    ObjectReader,
    file_changes,
    object_reader,
)
from engine.gateways.secret_scanner import Secret, scan
from stores.disk import api_keys
from stores.text import one_line
from stores.work.items import LandBlocked

ALLOWLIST = ".secrets-allowlist"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n")


@dataclass(frozen=True)
class SensitiveAddition:
    block: LandBlocked
    description: str
    """Never holds a secret's value."""
    fingerprint: str


@dataclass(frozen=True)
class _Allowlist:
    """Patterns of files or folders. An exception wins wherever it stands in the list."""

    allowed: frozenset[str] = frozenset()
    excepted: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, content: bytes) -> "_Allowlist":
        text = content.decode(json.detect_encoding(content), "replace")
        lines = {re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()} - {""}
        exceptions = {line for line in lines if line.startswith("!")}
        return cls(frozenset(lines - exceptions), frozenset(it[1:].strip() for it in exceptions))

    def excuses(self, path: str) -> bool:
        return _covers(self.allowed, path) and not _covers(self.excepted, path)

    def widens(self, before: "_Allowlist") -> bool:
        return bool(self.allowed - before.allowed or before.excepted - self.excepted)


def _covers(patterns: Iterable[str], path: str) -> bool:
    stems = {it.removeprefix("./").strip("/") for it in patterns}
    stems |= {it.replace("**/", "") for it in stems}  # It may stand for no folder at all.
    return any(fnmatchcase(path, stem) or fnmatchcase(path, f"{stem}/*") for stem in stems)


async def added_by(repository: Repository, base: str, commit: str) -> list[SensitiveAddition]:
    """Secrets first. The allowlist is the one in `base`."""
    changes = await file_changes(repository, base, commit)
    return await asyncio.to_thread(_find, repository, base, commit, changes)


def _find(
    repository: Repository, base: str, commit: str, changes: Sequence[FileChange]
) -> list[SensitiveAddition]:
    with object_reader(repository) as reader:
        search = _Search(repository, reader)
        found = [*search.in_files(base, changes), *search.in_message(commit)]
        for change in changes:
            if change.path == ALLOWLIST and change.new:
                before = search.allowlist(change.old.id) if change.old else _Allowlist()
                if search.allowlist(change.new.id).widens(before):
                    widened = f"an allowance to {ALLOWLIST}"
                    found.append(
                        SensitiveAddition(LandBlocked.SECRET_FOUND, widened, change.new.id)
                    )
        on_trunk = {change.old for change in changes}
        for change in changes:
            if (blob := change.new) and blob.size > LARGEST_FILE and blob not in on_trunk:
                size = f"{-(-blob.size >> 20)} MiB, over the limit of {LARGEST_FILE >> 20} MiB"
                large = f"{search.name_of(change.path)} ({size})"
                found.append(SensitiveAddition(LandBlocked.FILE_TOO_LARGE, large, blob.id))
        return found


class _Search:
    def __init__(self, repository: Repository, reader: ObjectReader) -> None:
        self._repository = repository
        self._reader = reader
        self._scan = partial(scan, known=api_keys.secrets_in_environment())

    def in_files(self, base: str, changes: Sequence[FileChange]) -> Iterator[SensitiveAddition]:
        for change in changes:
            for secret in self._in_name(change.path) if change.old is None else ():
                yield _finding(secret, "in the name of a file")
        now = {change: self._in_blob(change.new, change.path) for change in changes}
        if not any(now.values()):
            return
        allowlist, moved = self.allowlist(f"{base}:{ALLOWLIST}"), Counter[str]()
        new: list[tuple[FileChange, Secret]] = []
        for change in changes:
            before = Counter(it.fingerprint for it in self._in_blob(change.old, change.path))
            new += [(change, it) for it in now[change] if not _take(before, it)]
            moved += before
        for change, secret in new:
            excused = allowlist.excuses(change.path)
            if not _take(moved, secret) and (secret.from_environment or not excused):
                yield _finding(secret, f"in {self.name_of(change.path)}:{secret.line}")

    def in_message(self, commit: str) -> Iterator[SensitiveAddition]:
        message = b"".join(self._reader.chunks(commit)).partition(b"\n\n")[2]
        for secret in self._scan([message], ""):
            yield _finding(secret, f"in line {secret.line} of the commit message")

    def allowlist(self, blob: str) -> _Allowlist:
        chunks = self._reader.chunks(blob, missing_ok=True)
        content = next(chunks, b"")
        deque(chunks, maxlen=0)  # Its first megabyte is all that counts.
        return _Allowlist.parse(content)

    def name_of(self, path: str) -> str:
        return "a file named after a secret" if self._in_name(path) else one_line(path, 120)

    def _in_name(self, path: str) -> list[Secret]:
        return list(self._scan([path.encode(errors="surrogateescape")], ""))

    def _in_blob(self, blob: Blob | None, path: str) -> list[Secret]:
        if blob is None or blob.size > LARGEST_FILE:
            return []
        return list(self._scan(self._content(blob), path))

    def _content(self, blob: Blob) -> Iterable[bytes]:
        """A push sends what an LFS pointer stands for as well."""
        chunks = self._reader.chunks(blob.id)
        first = next(chunks, b"")
        pointer = _LFS_POINTER.fullmatch(first)
        yield from chain([] if pointer else [first], chunks)
        if pointer:
            id_ = pointer[1].decode()
            stored = self._repository.git_dir / "lfs/objects" / id_[:2] / id_[2:4] / id_
            if stored.is_file() and stored.stat().st_size <= LARGEST_FILE:
                with stored.open("rb") as file:
                    yield from iter(partial(file.read, 1 << 20), b"")


def _take(pool: Counter[str], secret: Secret) -> bool:
    if there := pool[secret.fingerprint] > 0:
        pool[secret.fingerprint] -= 1
    return there


def _finding(secret: Secret, where: str) -> SensitiveAddition:
    return SensitiveAddition(LandBlocked.SECRET_FOUND, f"{secret.kind} {where}", secret.fingerprint)
