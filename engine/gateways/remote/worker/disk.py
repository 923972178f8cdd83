"""Where a worker keeps things, below the pool's `directory`.

programs/DIGEST/          this code
runs/KEY/                 one command: its claim, order, output and exit record
repositories/NAME/        `history`, which only grows, and `checkouts`
caches/                   of package managers
"""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from engine.gateways.processes.order import Opening, Order
from engine.gateways.remote.trees import Trees, make_git_dir
from stores.disk.files import delete_tree, write_atomically

KEPT_SECONDS = 7 * 86_400
"""How long a result waits for its engine. Its claim is kept for twice that."""
_MOST_TIPS = 200
_MOST_PACKS = 50


def read_json(path: Path) -> Any:
    with suppress(FileNotFoundError):
        return json.loads(path.read_bytes())
    return None


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value).encode())


@contextmanager
def locked(path: Path, how: int = fcntl.LOCK_EX) -> Iterator[IO[str]]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, how)
        yield file


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder.parents[1]

    @property
    def opening(self) -> Opening:
        found: Opening = read_json(self.folder / "opening.json")
        return found

    @property
    def order(self) -> Order | None:
        found: Order | None = read_json(self.folder / "order.json")
        return found

    @property
    def repository(self) -> Path:
        return self.root / "repositories" / self.opening["repository"]

    @property
    def outputs(self) -> tuple[Path, Path]:
        return self.folder / "stdout", self.folder / "stderr"

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def stop(self) -> None:
        for folder in (self.folder, self.folder / "setup"):
            folder.mkdir(exist_ok=True)
            (folder / "stop").touch()

    def forget(self) -> None:
        """All but the claim, so that the key is never run again."""
        for entry in self.folder.iterdir():
            if entry.name not in ("claimed", "done"):
                delete_tree(entry)


def forget_old_runs(root: Path) -> None:
    for folder in (root / "runs").iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > 2 * KEPT_SECONDS:
                with locked(folder / "lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
                    delete_tree(folder)


class History:
    """A repository's commits, which all its checkouts borrow."""

    def __init__(self, repository: Path) -> None:
        self._trees = Trees(repository / "history")
        self._tips = repository / "history/tips.json"
        self.objects = repository / "history/objects"

    @property
    def tips(self) -> list[str]:
        """Newest first. All that each leads to is here."""
        return read_json(self._tips) or []

    def add(self, pack: Path, tips: list[str], shallow: str) -> None:
        trees = self._trees
        with trees.locked():
            make_git_dir(trees.folder, tips[0], None, shallow)
            trees.unpack(pack, strict=False)  # Old commits are often malformed.
            if new := [tip for tip in tips if tip not in self.tips]:
                trees.git("rev-list", "--objects", "--quiet", *new, "--not", *self.tips)
                write_json(self._tips, list(dict.fromkeys([*tips, *self.tips]))[:_MOST_TIPS])
            if len(os.listdir(self.objects / "pack")) > 2 * _MOST_PACKS:
                trees.git("repack", "-a", "-d", "-q", "--keep-unreachable")
