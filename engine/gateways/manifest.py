"""Holding warm folders to exactly what the setup command left in them.

The manifest has each file's mode, size, inode and change time. The kernel sets a change time on
every write, rename, link and chmod, and no call sets it back, so a file with the same stamp is the
file that setup wrote. Nothing needs to be read or hashed.
"""

import json
import os
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stores.disk.files import delete_tree, write_atomically

_CACHES = frozenset({"__pycache__", ".cache", ".vite"})
"""What is in these is made again when it is missing."""

_Stamps = dict[str, list[int]]


@dataclass(frozen=True)
class Manifest:
    folder: Path
    """Holds the stamps, and copies of the files that ordinary work rewrites."""

    def record(self, root: Path, folders: Collection[str]) -> None:
        """Blocking."""
        delete_tree(self.folder)
        stamps: _Stamps = {}
        for folder in folders:
            found = dict(_walk(root, folder))
            # Every build rewrites its output. A package manager rewrites only its own notes.
            only_notes = holds_installed_packages(root / folder)
            for path, about in found.items():
                is_note = os.path.dirname(path) == folder
                if not stat.S_ISDIR(about.st_mode) and (is_note or not only_notes):
                    _copy(root / path, self._copies / path)
            stamps |= {path: _stamp(about) for path, about in found.items()}
        self._save(stamps)

    def restore(self, root: Path, folders: Collection[str]) -> bool:
        """Blocking. Deletes what was added, and puts back what was altered. False if it cannot."""
        stamps: _Stamps = json.loads(self._file.read_bytes())
        missing = dict(stamps)
        for folder in folders:
            for path, about in _walk(root, folder):
                if stamps.get(path) == _stamp(about):
                    del missing[path]
                else:
                    delete_tree(root / path)
        for path, (mode, *_) in missing.items():  # A folder comes before what it holds.
            if stat.S_ISDIR(mode):
                (root / path).mkdir(parents=True)
                (root / path).chmod(stat.S_IMODE(mode))
            elif os.path.lexists(self._copies / path):
                _copy(self._copies / path, root / path)
                stamps[path] = _stamp((root / path).lstat())
            elif _CACHES.intersection(PurePosixPath(path).parts):
                del stamps[path]
            else:
                return False
        if missing:
            self._save(stamps)
        return True

    @property
    def _file(self) -> Path:
        return self.folder / "stamps.json"

    @property
    def _copies(self) -> Path:
        return self.folder / "copies"

    def _save(self, stamps: _Stamps) -> None:
        write_atomically(self._file, json.dumps(stamps).encode())
        # A write in the same tick of the disk's clock as the last one would leave the same stamp.
        saved = self._file.stat().st_ctime_ns
        while self._file.stat().st_ctime_ns == saved:
            time.sleep(0.005)
            self._file.touch()


def unshare(root: Path, folders: Collection[str]) -> None:
    """Blocking. Gives each file that is a hard link to somewhere else a copy of its own.

    uv and pnpm link to their caches. An edit here would reach the cache, and from there every later
    install, and another install would change the file's stamp.
    """
    found = (entry for folder in folders for entry in _walk(root, folder))
    linked = {path: it for path, it in found if stat.S_ISREG(it.st_mode) and it.st_nlink > 1}
    here = Counter(about.st_ino for about in linked.values())
    for path, about in linked.items():
        if here[about.st_ino] < about.st_nlink:
            shutil.copy2(root / path, own := root / f"{path}.unshared")
            own.replace(root / path)


def strays(
    root: Path, untracked: Collection[str], provided: Collection[str], spares_packages: bool = True
) -> Iterator[str]:
    """What setup did not provide."""
    given = set(provided)
    above_provided = {str(parent) for path in given for parent in PurePosixPath(path).parents}

    def among(paths: Collection[str]) -> Iterator[str]:
        for path in paths:
            found, folders = root / path, PurePosixPath(path).parents
            if path in given or not given.isdisjoint(map(str, folders)):
                continue
            if spares_packages and holds_installed_packages(found):
                continue
            if path in above_provided and found.is_dir() and not found.is_symlink():
                yield from among([f"{path}/{child.name}" for child in found.iterdir()])
            else:
                yield path

    return among(untracked)


def holds_installed_packages(folder: Path) -> bool:
    """An agent that adds a dependency installs it, and the gates need it."""
    return folder.is_dir() and (folder.name == "node_modules" or (folder / "pyvenv.cfg").is_file())


def _walk(root: Path, top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Links are not followed, and the caller may delete whatever it has just been given."""
    prefix, waiting = f"{root}/", [top] if os.path.lexists(root / top) else []
    while waiting:
        path = waiting.pop()
        about = os.lstat(prefix + path)
        yield path, about
        if stat.S_ISDIR(about.st_mode):
            try:
                waiting += [f"{path}/{name}" for name in os.listdir(prefix + path)]
            except FileNotFoundError:
                continue


def _stamp(about: os.stat_result) -> list[int]:
    """A folder's times change with what it holds, which is stamped for itself."""
    if stat.S_ISDIR(about.st_mode):
        return [about.st_mode]
    return [about.st_mode, about.st_size, about.st_ino, about.st_ctime_ns]


def _copy(source: Path, target: Path) -> None:
    """With its time, by which a build tool knows whether the sources are newer."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)
