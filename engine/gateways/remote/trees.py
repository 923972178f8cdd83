"""A folder's files as a git tree, and trees and commits as packs. Everything here blocks.

Git runs in a folder of Foundry's own, with nobody's settings. So no filter or hook runs, a tree is
exactly the bytes on disk, and neither a `copy` file nor a worker's objects enter the repository.
"""

import fcntl
import os
import subprocess
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stores.errors import FoundryError

_AS_IT_IS = "* -text -eol -ident -filter -working-tree-encoding\n"
_GITLINK = "160000 "


class TransferFailed(FoundryError):
    pass


def make_git_dir(folder: Path, like: str, borrows: Path | None, shallow: str = "") -> None:
    """`like` is any object's name, which shows the repository's hash."""
    for made in ("objects/info", "objects/pack", "refs", "info"):
        (folder / made).mkdir(mode=0o700, parents=True, exist_ok=True)
    config = "[core]\nrepositoryformatversion = 1\n"
    config += "[extensions]\nobjectformat = sha256\n" * (len(like) == 64)
    files = {
        "HEAD": "ref: refs/heads/none\n",
        "config": config,
        "objects/info/alternates": f"{borrows}\n" if borrows else "",
        "shallow": shallow,
    }
    for name, text in files.items():
        path, content = folder / name, os.fsencode(text)
        if not content:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != content:
            path.write_bytes(content)


class Trees:
    def __init__(self, folder: Path, files: Path | None = None) -> None:
        self.folder = folder
        self._files = files or folder
        self._locks: tuple[int, ...] = ()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Git inherits the lock, so one that outlives its caller is waited for."""
        (self.folder / "info").mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (self.folder / "index.lock").unlink(missing_ok=True)
            (self.folder / "info/attributes").write_text(_AS_IT_IS)
            self._locks = (lock.fileno(),)
            try:
                yield
            finally:
                self._locks = ()

    def snapshot(self, start: str, carried: Collection[str], left_out: Collection[str]) -> str:
        """What `start` tracks, what git would add to that, and what is `carried`."""
        self.git("read-tree", "--reset", start)
        # Git is never let into a repository that it finds here, since that has settings too.
        self.git("add", "--update", *_excluding(self.nested_repositories()))
        new = self._list("--others", "--exclude-standard", *_excluding(left_out))
        if carried:
            new += self._list("--others", "--", *(f":(literal){path}" for path in carried))
        nested = [path.rstrip("/") for path in new if path.endswith("/")]
        files = "".join(f"{path}\0" for path in new if not path.endswith("/"))
        self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=files)
        if nested:
            rows = "".join(f"{_GITLINK}{'1' * len(start)}\t{path}\0" for path in nested)
            self.git("update-index", "--replace", "-z", "--index-info", stdin=rows)
        return self.git("write-tree")

    def with_edits_to(self, start: str, paths: Collection[str]) -> str:
        """`start`, but for what has become of its files within these paths."""
        self.git("read-tree", "--reset", start)
        if paths:
            files = self.git("ls-files", "-z", "--", *(f":(literal){path}" for path in paths))
            self.git("update-index", "--remove", "-z", "--stdin", stdin=files)
        return self.git("write-tree")

    def check_out(self, tree: str) -> None:
        """Of the other files, only those that the last snapshot or checkout held are deleted."""
        self.git("read-tree", "--reset", "-u", tree)

    def untracked(self, *, ignored_too: bool) -> list[str]:
        """With `ignored_too`, a folder that has nothing tracked in it is one entry."""
        found = self._list("--others", "--directory" if ignored_too else "--exclude-standard")
        return [path.rstrip("/") for path in found]

    def nested_repositories(self) -> list[str]:
        return [row.partition("\t")[2] for row in self._list("-s") if row.startswith(_GITLINK)]

    def known(self, names: Collection[str]) -> list[str]:
        asked = "".join(f"{name}\n" for name in names if name.isalnum())
        said = self.git("cat-file", "--batch-check=%(objectname)", stdin=asked) if asked else ""
        return [line for line in said.splitlines() if line.isalnum()]

    def pack(self, wanted: Collection[str], held: Collection[str], target: Path) -> None:
        """With nothing that the other side has by holding `held`."""
        revisions = "".join(f"{name}\n" for name in (*wanted, *(f"^{it}" for it in held)))
        with target.open("wb") as file:
            options = ("--revs", "--thin", "--delta-base-offset", "--stdout", "--quiet")
            self.git("pack-objects", *options, stdin=revisions, stdout=file)

    def unpack(self, pack: Path, *, strict: bool = True) -> None:
        """Git names each object by hashing it, so a tree that is whole afterwards is the one that
        was meant. `strict` also refuses one that is malformed, or that has a `.git` in it.
        """
        with pack.open("rb") as file:
            if file.read(12)[8:] == bytes(4):  # It holds no object.
                return
        with pack.open("rb") as file:
            self.git("index-pack", "--stdin", "--fix-thin", *["--strict"] * strict, stdin=file)

    def git(self, *args: str, stdin: str | IO[bytes] = "", stdout: IO[bytes] | None = None) -> str:
        done = subprocess.run(
            ["git", "-c", f"core.excludesFile={os.devnull}", *args],
            cwd=self._files,
            env={
                "PATH": os.environ.get("PATH", os.defpath),
                "GIT_DIR": str(self.folder),
                "GIT_WORK_TREE": str(self._files),
                "GIT_CONFIG_NOSYSTEM": "1",
            },
            input=os.fsencode(stdin) if isinstance(stdin, str) else None,
            stdin=None if isinstance(stdin, str) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=self._locks,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()[-400:]
            raise TransferFailed(f"git {args[0]} failed: {said}")
        return os.fsdecode(done.stdout or b"").removesuffix("\n")

    def _list(self, *options: str) -> list[str]:
        return self.git("ls-files", "-z", *options).split("\0")[:-1]


def _excluding(paths: Collection[str]) -> Sequence[str]:
    return ["--", ".", *(f":(exclude,literal){path}" for path in paths)] if paths else []
