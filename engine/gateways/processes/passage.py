"""What a command takes with it to a pool."""

from pathlib import Path
from typing import Self

from stores.record import Json, Record


class Passage(Record):
    """A command that has one runs on a worker, with that worker's environment under its `env`."""

    pool: str
    home: Path
    git_dir: Path
    admin: Path
    """The worktree's own git folder."""
    trunk: dict[str, str]
    """Refs for the worker's checkout, since a gate may compare with trunk by name."""
    carried: tuple[str, ...] = ()
    """Paths that travel even though git ignores them."""
    provided: tuple[str, ...] = ()
    """What `copy` and setup put in the worktree here."""
    places: dict[str, Path]
    """By role, the folders that have a counterpart on the worker."""
    sends: tuple[Path, ...] = ()
    returns: tuple[Path, ...] = ()
    """Small files outside the worktree, which the command reads, and which it writes."""
    returns_edits: bool = True
    sandbox: Json | None = None
    pass_env: tuple[str, ...] | None = None
    """Only an agent has it."""
    exclusive: bool = False

    def confined_by(self, sandbox: Record | None) -> Self:
        return self.but(sandbox=sandbox and sandbox.to_json())
