"""The engine's side of a worktree's journey: packing it, and taking in edits. It all blocks."""

import os
import subprocess
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import cast

from engine.gateways.environment import child_environment
from engine.gateways.git.travel_notes import name_of_now, names_in
from engine.gateways.processes.command import Exit
from engine.gateways.processes.order import CHANGES, HISTORY, Contents, Order, Setup
from engine.gateways.remote.ticket import Ticket
from engine.gateways.remote.trees import TransferFailed, Trees, make_git_dir
from stores.disk.files import write_atomically
from stores.text import digest

_MOST_TAGS = 20
"""Enough for `git describe`."""


class Cargo:
    def __init__(self, ticket: Ticket) -> None:
        self._ticket, self._passage, self._notes = ticket, ticket.passage, ticket.notes
        self._shallow = ""
        with suppress(FileNotFoundError):
            self._shallow = (ticket.passage.git_dir / "shallow").read_text()

    @property
    def repository(self) -> str:
        """Its name on a worker. One that has been deepened starts afresh."""
        return digest(f"{self._passage.home}\0{self._passage.git_dir}\0{self._shallow}")

    def pack(self, tips: Collection[str], tree: str | None) -> tuple[Order, dict[str, Path]]:
        """The order and its parts, for a worker that has the commits `tips` and perhaps a tree."""
        ticket, passage, trees = self._ticket, self._passage, self._trees()
        parts = {name: ticket.folder / name for name in (HISTORY, CHANGES)}
        with trees.locked():
            contents = self._contents(trees)
            head = contents["head"]
            trees.pack([head, *contents["refs"].values()], trees.known(tips), parts[HISTORY])
            held = [f"{head}^{{tree}}", *trees.known([tree] if tree else [])]
            trees.pack([contents["tree"]], held, parts[CHANGES])
        listed_at = name_of_now()
        order = Order(
            spec=ticket.spec.model_dump(mode="json"),
            variables=ticket.variables,
            pass_env=None if passage.pass_env is None else list(passage.pass_env),
            sandbox=passage.sandbox,
            exclusive=passage.exclusive,
            contents=contents,
            setup=cast("Setup | None", self._notes.preparation.setup),
            places={role: str(path) for role, path in self._places().items()},
            sends=list(map(str, passage.sends)),
            returns=list(map(str, passage.returns)),
            returns_edits=passage.returns_edits,
            worktrees=names_in(passage.git_dir),
            listed_at=listed_at,
        )
        return order, parts | {str(number): path for number, path in enumerate(passage.sends)}

    def take_in(self, tree: str, pack: Path) -> None:
        """Makes the worktree's files those of `tree`. Doing so twice does no harm."""
        if not (self._passage.returns_edits and self._is_wanted()):
            return
        trees = self._trees()
        with trees.locked():
            if not self._is_wanted():
                return
            trees.unpack(pack)
            if trees.known([tree]) != [tree]:  # `unpack` has seen to all that it leads to.
                raise TransferFailed("the objects that arrived are not the tree that was named")
            trees.check_out(tree)
            for path in trees.nested_repositories():  # So that it is reported, as it would be here.
                if not os.path.lexists(link := self._ticket.spec.cwd / path / ".git"):
                    make_git_dir(link, tree, None)

    def conclude(self, record: Exit) -> None:
        """After this nothing is taken in, not even by a thread that has been left behind."""
        if self._is_wanted():
            with self._trees().locked():
                self._write(record)
        else:
            self._write(record)

    def _write(self, record: Exit) -> None:
        write_atomically(self._ticket.folder / "exit.json", record.to_text().encode())

    def _is_wanted(self) -> bool:
        """The path of a worktree that is gone may be another item's by now."""
        place, folder = self._ticket.place, self._ticket.folder
        is_open = folder.exists() and not (folder / "exit.json").exists()
        return is_open and place is not None and place.worktree == self._notes.name

    def _trees(self) -> Trees:
        return Trees(self._notes.folder / "trees", self._ticket.spec.cwd)

    def _contents(self, trees: Trees) -> Contents:
        passage, copied = self._passage, self._notes.preparation.copied
        head = self._ask("rev-parse", "HEAD").strip()
        make_git_dir(trees.folder, head, passage.git_dir / "objects", self._shallow)
        newest = ("--sort=-creatordate", f"--count={_MOST_TAGS}", "--merged", head)
        tags = self._ask("for-each-ref", "--format=%(refname) %(objectname)", *newest, "refs/tags")
        carried = [*passage.carried, *copied]
        return Contents(
            head=head,
            tree=trees.snapshot(head, carried, set(passage.provided) - set(carried)),
            refs=dict(line.split(" ") for line in tags.split("\n") if line) | passage.trunk,
            shallow=self._shallow,
            carried=carried,
            era=self._notes.era(),
        )

    def _places(self) -> dict[str, Path]:
        own = {"worktree": self._ticket.spec.cwd, "git_dir": self._passage.git_dir}
        return own | {"user": Path.home()} | self._passage.places

    def _ask(self, *args: str) -> str:
        argv = ["git", f"--git-dir={self._passage.admin}", "--no-replace-objects", *args]
        done = subprocess.run(argv, capture_output=True, cwd=os.sep, env=child_environment())
        if done.returncode:
            raise TransferFailed(f"git {args[0]} failed: {done.stderr.decode(errors='replace')}")
        return os.fsdecode(done.stdout)
