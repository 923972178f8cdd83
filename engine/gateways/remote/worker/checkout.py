"""A worker's copy of one of the engine's worktrees.

It lasts as long as that worktree, so what setup installed is there for the agent and the gates.
Then it is deleted or, if it is warm, kept for the next worktree whose setup reads the same things.
"""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from engine.gateways.manifest import Manifest, strays, unshare
from engine.gateways.processes.order import Contents, Order, Setup
from engine.gateways.remote.trees import Trees, make_git_dir
from engine.gateways.remote.worker.disk import History, locked, read_json, write_json
from stores.disk.files import delete_tree
from stores.text import digest

_MOST_IDLE = 4
_AT_ONCE = fcntl.LOCK_EX | fcntl.LOCK_NB


@dataclass(frozen=True)
class State:
    worktree: str = ""
    """The one that it is a copy of."""
    temp: str = ""
    contents: Contents | None = None
    round: str | None = None
    provided: list[str] = field(default_factory=list)
    """What setup made."""
    warm: str | None = None
    """What that depends on, if it may be used again."""


class Checkout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = folder / "files"
        self.trees = Trees(folder / "trees", self.files)
        self._manifest = Manifest(folder / "manifest")

    @classmethod
    def of(cls, repository: Path, worktree: str) -> "Checkout | None":
        return next((it for it in _every(repository) if it.state.worktree == worktree), None)

    @classmethod
    def lease(cls, repository: Path, worktree: str, order: Order) -> "Checkout":
        with locked(repository / "leases.lock"):
            if held := cls.of(repository, worktree):
                return held
            idle = [it for it in _every(repository) if it._is_idle(order)]
            wanted = _warmth(order["setup"])
            chosen = next((it for it in idle if wanted and it.state.warm == wanted), None)
            spare = [it for it in idle if it is not chosen and it.state.warm][:_MOST_IDLE]
            for each in idle:
                each._release(keep=each is chosen or each in spare)
            chosen = chosen or cls(repository / "checkouts" / secrets.token_hex(4))
            chosen.files.mkdir(mode=0o700, parents=True, exist_ok=True)
            chosen._note(worktree=worktree, contents=None, round=None)
            return chosen

    @property
    def state(self) -> State:
        return State(**read_json(self.folder / "state.json") or {})

    @contextmanager
    def in_use(self, contents: Contents) -> Iterator[tuple[IO[str], bool]]:
        """Yields a lock, and whether it is to be filled. Readers of one tree share it as it is."""
        with (self.folder / "use.lock").open("a") as use:
            try:
                fcntl.flock(use, fcntl.LOCK_EX | fcntl.LOCK_NB)
                alone = True
            except BlockingIOError:
                alone = self.state.contents != contents
                fcntl.flock(use, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            fcntl.flock(use, fcntl.LOCK_SH)
            yield use, alone

    def temp(self) -> Path:
        """Short, for the sake of sockets. A reboot may have emptied /tmp."""
        path = Path(self.state.temp)
        if not (self.state.temp and path.is_dir() and path.lstat().st_uid == os.getuid()):
            path = Path(tempfile.mkdtemp(prefix="foundry-", dir="/tmp")).resolve()
            self._note(temp=str(path))
        return path

    def fill(self, contents: Contents, history: History, changes: Path) -> None:
        before = self.state.contents
        with self.trees.locked():
            make_git_dir(self.trees.folder, contents["head"], history.objects, contents["shallow"])
            self.trees.unpack(changes, strict=False)
            self.trees.check_out(contents["tree"])
            swept = before is None or before["era"] != contents["era"]
            untracked = self.trees.untracked(ignored_too=swept)
            if before is None and not set(self.state.provided) <= set(untracked):
                self._note(provided=[], warm=None)  # It is tracked now, or behind a link.
            # Another worktree's agent may have installed anything.
            provided, spares_packages = self.state.provided, before is not None
            for path in list(strays(self.files, untracked, provided, spares_packages)):
                delete_tree(self.files / path)
            self._make_repository(contents, history)
        self._note(contents=contents)

    def is_set_up(self, setup: Setup) -> bool:
        """Perhaps by an earlier worktree. Then it is made exactly what that setup left."""
        state = self.state
        if state.round is None and state.warm:
            with suppress(OSError, ValueError):
                if self._manifest.restore(self.files, state.provided):
                    self._note(round=setup["round"])
                    return True
            for path in state.provided:
                delete_tree(self.files / path)
            self._note(provided=[], warm=None)
        return state.round == setup["round"]

    def record_setup(self, setup: Setup, contents: Contents) -> None:
        """What it changed of the tracked files is undone, as it is on the engine's host."""
        with self.trees.locked():
            tree = self.trees.with_edits_to(contents["tree"], contents["carried"])
            self.trees.check_out(tree)
            provided = self.trees.untracked(ignored_too=True)
        if warm := _warmth(setup) if tree == contents["tree"] else None:
            unshare(self.files, provided)
            self._manifest.record(self.files, provided)
        self._note(round=setup["round"], provided=provided, warm=warm)

    def snapshot(self, contents: Contents) -> str:
        with self.trees.locked():
            return self.trees.snapshot(contents["tree"], contents["carried"], self.state.provided)

    def _make_repository(self, contents: Contents, history: History) -> None:
        """For the command's own use. It has no remote, and nothing in it is read afterwards."""
        git_dir = self.files / ".git"
        delete_tree(git_dir)
        make_git_dir(git_dir, contents["head"], history.objects, contents["shallow"])
        (git_dir / "HEAD").write_text(f"{contents['head']}\n")
        refs = "".join(f"{target} {name}\n" for name, target in contents["refs"].items())
        (git_dir / "packed-refs").write_bytes(os.fsencode(refs))
        shutil.copy2(self.trees.folder / "index", git_dir / "index")  # It spares hashing each file.
        Trees(git_dir, self.files).git("read-tree", "--reset", "HEAD")

    def _is_idle(self, order: Order) -> bool:
        holder = self.state.worktree
        if holder in order["worktrees"] or holder >= order["listed_at"]:
            return False
        with suppress(BlockingIOError), locked(self.folder / "use.lock", _AT_ONCE):
            return True
        return False

    def _release(self, *, keep: bool) -> None:
        if temp := self.state.temp:
            with suppress(OSError):
                delete_tree(Path(temp))
        if keep:
            delete_tree(self.trees.folder / "objects")
            self._note(worktree="", temp="")
        else:
            self._note(warm=None)  # In case this is cut short.
            delete_tree(self.folder)

    def _note(self, **changes: Any) -> None:
        write_json(self.folder / "state.json", asdict(replace(self.state, **changes)))


def _every(repository: Path) -> list[Checkout]:
    return [Checkout(folder) for folder in sorted(repository.glob("checkouts/*"))]


def _warmth(setup: Setup | None) -> str | None:
    if not (setup and setup["inputs"]):
        return None
    tools = [os.stat(found) for found in map(shutil.which, setup["tools"]) if found]
    return digest(repr([setup["inputs"], [(it.st_size, it.st_mtime_ns) for it in tools]]))
