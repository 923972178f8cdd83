"""What is kept about a worktree for the sake of its copies on workers. It goes when that does."""

import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stores.disk.files import write_atomically
from stores.record import Json, Record

_naming = threading.Lock()


class Preparation(Record):
    """How the worktree was made ready, so that any worker can do the same."""

    copied: tuple[str, ...] = ()
    setup: Json | None = None
    """As a worker's order has it."""


@dataclass(frozen=True)
class TravelNotes:
    admin: Path

    @property
    def folder(self) -> Path:
        return self.admin / "foundry/travel"

    @property
    def preparation(self) -> Preparation:
        return Preparation.model_validate_json(self._read("preparation.json") or "{}")

    def prepared(self, preparation: Preparation) -> None:
        self._write("preparation.json", preparation.to_text())

    @property
    def name(self) -> str | None:
        """What workers know it by."""
        return self._read("name")

    def named(self) -> str:
        with _naming:
            return self.name or self._write("name", name_of_now())

    def era(self) -> str:
        return self._read("era") or self._write("era", secrets.token_hex(8))

    def swept(self) -> None:
        """What commands left behind here is gone, so it is to go from the copies too."""
        (self.folder / "era").unlink(missing_ok=True)

    def node(self, pool: str) -> str | None:
        """The one that has its copy."""
        return self._read(f"node-{pool}")

    def copied_to(self, pool: str, node: str) -> None:
        if self.node(pool) != node:
            self._write(f"node-{pool}", node)

    def disown_copy(self, pool: str) -> None:
        """Something may still be running in it, so it is never used again."""
        for name in ("name", f"node-{pool}"):
            (self.folder / name).unlink(missing_ok=True)

    def _read(self, name: str) -> str | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.folder / name).read_text(encoding="utf-8")
        return None

    def _write(self, name: str, text: str) -> str:
        write_atomically(self.folder / name, text.encode())
        return text


def name_of_now() -> str:
    return f"{time.time_ns():020}-{secrets.token_hex(4)}"


def names_in(git_dir: Path) -> list[str]:
    """Of a repository's worktrees."""
    found = (TravelNotes(admin).name for admin in git_dir.glob("worktrees/*"))
    return [name for name in found if name]
