"""A backup: one gzipped tar file, with a manifest first, then the database, then the home's files.

Worktrees, caches and running processes are left out. So are the exported events, since the
database holds them all.
"""

import gzip
import io
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal

from pydantic import ValidationError

from stores.disk.files import create_privately
from stores.errors import InvalidInput
from stores.formats import limits
from stores.home import Home
from stores.record import Record, Timestamp
from stores.text import one_line

DATABASE = "foundry.db"
_MANIFEST = "foundry-backup.json"
_GZIP_MAGIC = b"\x1f\x8b"


class Manifest(Record):
    version: Literal[1] = 1
    taken_at: Timestamp
    home: str
    folders: dict[str, str]
    """Where each was, since records hold paths."""


def folders_of(home: Home) -> dict[str, Path]:
    """Those that are backed up, by their names in the archive."""
    return {
        "workflows": home.workflows,
        "initiatives": home.initiatives,
        "preserved": home.preserved,
        "agent-sessions": home.agent_sessions,
        "evidence": home.evidence,
        "tool-logs": home.tool_logs,
        "audits": home.audits,
        "digests": home.digests,
        "ops-digests": home.ops_digests,
        "reconcile": home.reconcile,
        "supply-chain": home.supply_chain,
        "triage": home.triage,
    }


def place_of(home: Home, name: str) -> Path | None:
    """Where a member belongs, or None if no backup has such a member."""
    top, *rest = name.split("/")
    if any(part in ("", ".", "..") for part in rest):
        return None
    if rest:
        return folders_of(home)[top].joinpath(*rest) if top in folders_of(home) else None
    is_setting = top.endswith(".json") and top not in (home.engine_info.name, _MANIFEST)
    if is_setting or top == home.ops_watermark.name:
        return home.moved.get(top, home.root / top)
    return None


def write(home: Home, database: Path, manifest: Manifest, target: Path) -> int:
    """Blocking. Returns how many files it holds. It gets its name once it has been read back."""
    draft = target.with_name(f".{target.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with create_privately(draft).open("wb") as file:
            with tarfile.open("", "w:gz", file, compresslevel=3) as archive:
                said = manifest.to_text().encode()
                _add(archive, _MANIFEST, io.BytesIO(said), len(said))
                _add_file(archive, DATABASE, database)
                for name, path in _files_of(home):
                    if path not in (draft, target):
                        with suppress(FileNotFoundError):  # Removed just now, as by `gc`.
                            _add_file(archive, name, path)
            file.flush()
            os.fsync(file.fileno())
        with _opened(draft) as (_, written):
            count = sum(1 for _ in _members(home, written))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return count


def is_backup(path: Path) -> bool:
    with suppress(InvalidInput), _faults_of(path), tarfile.open(path, "r:gz") as archive:
        return (first := archive.next()) is not None and first.name == _MANIFEST
    return False


def unpack(home: Home, path: Path, folder: Path) -> tuple[Manifest, list[str]]:
    """Blocking. Returns the names of its files, which are in `folder` with the database."""
    names = []
    with _opened(path) as (manifest, archive):
        for member in _members(home, archive):
            source = archive.extractfile(member)
            assert source is not None, "it is a plain file"
            with create_privately(folder / member.name).open("wb") as file:
                shutil.copyfileobj(source, file)
            (folder / member.name).chmod(member.mode & 0o100 | 0o600)
            os.utime(folder / member.name, (member.mtime, member.mtime))
            names.append(member.name)
    if DATABASE not in names:
        raise InvalidInput(f"{path} is damaged: it holds no database.")
    return manifest, [name for name in names if name != DATABASE]


def _files_of(home: Home) -> Iterator[tuple[str, Path]]:
    """Links are followed only where the owner makes them, since an agent's could lead anywhere."""
    for name in sorted({*os.listdir(home.root), *home.moved}):
        if (path := place_of(home, name)) and path.is_file():
            yield name, path
    for top, folder in folders_of(home).items():
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in sorted(names)):
                if path.is_file() and (folder == home.workflows or not path.is_symlink()):
                    yield f"{top}/{path.relative_to(folder)}", path


def _add_file(archive: tarfile.TarFile, name: str, path: Path) -> None:
    """A transcript that is still growing is taken as far as it has got."""
    with path.open("rb") as file:
        found = os.fstat(file.fileno())
        _add(archive, name, file, found.st_size, found.st_mode, found.st_mtime)


def _add(
    archive: tarfile.TarFile, name: str, file: IO[bytes], size: int, mode: int = 0, mtime: float = 0
) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = size, mode & 0o100 | 0o600, int(mtime)
    archive.addfile(member, file)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Manifest, tarfile.TarFile]]:
    with path.open("rb") as file:
        if file.read(2) != _GZIP_MAGIC:
            raise _foreign(path)
    with _faults_of(path), gzip.open(path) as stream:
        with tarfile.open(path, "r|", stream) as archive:
            yield _manifest_of(path, archive), archive
        while stream.read(1 << 20):  # Its checksum is at the very end.
            pass


def _manifest_of(path: Path, archive: tarfile.TarFile) -> Manifest:
    first = archive.next()
    is_ours = first and first.name == _MANIFEST and first.isreg() and first.size < limits.TEXT
    if not (first and is_ours and (file := archive.extractfile(first))):
        raise _foreign(path)
    try:
        return Manifest.model_validate_json(file.read())
    except ValidationError:
        raise InvalidInput(f"{path} is damaged, or a newer Foundry made it.") from None


def _members(home: Home, archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        if not member.isreg() or not (member.name == DATABASE or place_of(home, member.name)):
            raise InvalidInput(
                f"{archive.name!s} holds '{one_line(member.name, 120)}', which no backup does."
            )
        yield member


@contextmanager
def _faults_of(path: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InvalidInput(f"{path} is damaged or cut short ({error}).") from None


def _foreign(path: Path) -> InvalidInput:
    return InvalidInput(f"{path} is neither a Foundry backup nor a copy of its database.")
