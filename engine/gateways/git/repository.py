"""A repository's commits and refs."""

import asyncio
import copy
import os
import shlex
import shutil
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.config import own_git_dir, shared_git_dir
from engine.gateways.git.identity import identity_settings
from stores.errors import InvalidInput, SettingsError
from stores.formats import limits
from stores.home import Home
from stores.record import Record
from stores.settings.file import SettingsFile
from stores.settings.registry import DEFAULT_REMOTE, Project, Registry
from stores.text import digest, storable

CONTEXT = 3
"""The unchanged lines that a diff shows around each change."""


class Commit(Record):
    commit: str
    subject: str


class Repository:
    def __init__(self, git: Git, git_dir: Path, remote: str = DEFAULT_REMOTE) -> None:
        self.git = git
        self.git_dir = git_dir
        """The .git folder that all of its worktrees share."""
        self.remote = remote
        """The name of the remote that trunk follows. The repository may not have it."""
        self._identity: list[str] | None = None

    @classmethod
    async def of(cls, home: Home, project: Project) -> "Repository":
        return await cls.open(home, project.path, project.remote_name)

    @classmethod
    async def open(cls, home: Home, checkout: Path, remote: str | None = None) -> "Repository":
        """Without `remote`, it follows that of the project registered at `checkout`."""
        if not checkout.is_dir():
            raise InvalidInput(f"{checkout} is not a directory.")
        if not (checkout / ".git").exists():
            outer = next((path for path in checkout.parents if (path / ".git").exists()), None)
            make_one = f"Run `git init {shlex.quote(str(checkout))}` first."
            advice = f"It is inside {outer}; use that." if outer else make_one
            raise InvalidInput(f"{checkout} is not a Git repository. {advice}")
        found = await Git(checkout, Path(os.devnull)).read("rev-parse", "--git-common-dir")
        return cls._at(home, checkout, (checkout / found).resolve(), remote)

    @classmethod
    async def reopen(cls, home: Home, checkout: Path, remote: str) -> "Repository":
        """One that git has accepted before. It is not asked again about an ordinary `.git`."""
        if (checkout / ".git/HEAD").is_file():
            return cls._at(home, checkout, shared_git_dir(checkout), remote)
        return await cls.open(home, checkout, remote)

    @classmethod
    def _at(cls, home: Home, checkout: Path, git_dir: Path, remote: str | None) -> "Repository":
        lock = home.locks / f"repository-{digest(str(git_dir))}.lock"
        return cls(Git(checkout, lock), git_dir, remote or _registered_remote(home, checkout))

    def following(self, remote: str) -> "Repository":
        other = copy.copy(self)
        other.remote = remote
        return other

    @property
    def is_shallow(self) -> bool:
        return (self.git_dir / "shallow").exists()

    @property
    def is_partial(self) -> bool:
        return any(self.git_dir.glob("objects/pack/*.promisor"))

    @property
    def how_to_deepen(self) -> str:
        return f"Run `git fetch --unshallow {shlex.quote(self.remote)}` in {self.checkout}."

    @property
    def checkout(self) -> Path:
        return self.git.directory

    async def resolve(self, revision: str) -> str | None:
        return await self.git.read_or_none(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        )

    async def resolve_refs(self, *refs: str) -> Sequence[str | None]:
        """By their full names. It takes one command if they all exist."""
        commits = (f"{ref}^{{commit}}" for ref in refs)
        code, listing, _ = await self.git.ask("rev-parse", "--revs-only", *commits, "--")
        if code == 0 and len(found := listing.split()) == len(refs):
            return found
        return [await self.resolve(ref) for ref in refs]

    async def branch_tip(self, branch: str) -> str | None:
        return await self.resolve(f"refs/heads/{branch}")

    async def tree_of(self, commit: str) -> str:
        return await self.git.read_about(commit, "rev-parse", f"{commit}^{{tree}}")

    async def has_tree(self, tree: str) -> bool:
        code, _, _ = await self.git.ask("cat-file", "-e", f"{tree}^{{tree}}")
        return code == 0

    async def contains(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        found = await self.git.read_or_none("merge-base", "--is-ancestor", ancestor, commit)
        return found is not None

    async def merge_base(self, one: str, other: str) -> str | None:
        return await self.git.read_or_none("merge-base", one, other)

    async def merges_cleanly(self, one: str, other: str) -> bool:
        """False too where git is older than 2.38, and cannot tell without a worktree."""
        code, _, _ = await self.git.ask("merge-tree", "--write-tree", one, other)
        return code == 0

    async def commits(self, since: str, until: str, *filters: str) -> list[Commit]:
        """Those in `until` and not in `since`, oldest first."""
        if since == until:
            return []
        listing = await self.git.read(
            "rev-list", "--reverse", "--format=%H %s", *filters, f"{since}..{until}", "--"
        )
        pairs = (line.partition(" ") for line in listing.split("\n")[1::2])
        return [Commit(commit=sha, subject=storable(subject)) for sha, _, subject in pairs]

    async def message_of(self, commit: str) -> str:
        return storable(await self.git.read("log", "-1", "--format=%B", commit, "--"))

    async def file_at(self, commit: str, path: str) -> bytes | None:
        """Follows a symlink that stays inside the repository."""
        for _ in range(8):
            entry = await self.git.read_about(commit, "ls-tree", "--long", commit, "--", path)
            if not entry:
                return None
            mode, _, blob, size = entry.split(maxsplit=4)[:4]
            limits.require_within(int(size) if size.isdigit() else 0, limits.BULK, path)
            content = await self.git.read_about(blob, "cat-file", "blob", blob)
            if mode != "120000":
                return os.fsencode(content)
            path = os.path.normpath(os.path.join(os.path.dirname(path), content))
        raise GitError("cat-file", f"{path} is a loop of symlinks")

    async def changed_paths(self, old: str, new: str, *filters: str) -> list[str]:
        if old == new:
            return []
        return await self.git.read_list("diff-tree", "-r", "-z", "--name-only", *filters, old, new)

    async def write_diff(
        self,
        old: str,
        new: str,
        target: Path,
        leave_out: Collection[str] = (),
        context: int = CONTEXT,
    ) -> None:
        excluded = [f":(exclude,literal){path}" for path in leave_out]
        patch = ("-M", f"--unified={context}", f"--output={target}")
        await self.git.read("diff-tree", "-r", *patch, old, new, "--", *excluded)

    async def write_changes(
        self, commits: Sequence[str], target: Path, context: int = CONTEXT
    ) -> None:
        """Each one's own change in turn, without whatever came between them."""
        with target.open("wb") as whole, tempfile.NamedTemporaryFile() as part:
            for commit in commits:
                await self.write_diff(f"{commit}^", commit, Path(part.name), context=context)
                part.seek(0)
                await asyncio.to_thread(shutil.copyfileobj, part, whole)

    async def diff_stat(self, old: str, new: str) -> str:
        stat = await self.git.read("diff-tree", "-r", "-M", "--stat=160,120,200", old, new)
        return storable(stat)

    async def refs(self, prefix: str) -> dict[str, str]:
        """The commit of each ref below `prefix`, by the rest of its name."""
        listing = await self.git.read("for-each-ref", "--format=%(objectname) %(refname)", prefix)
        pairs = (line.split(" ", 1) for line in listing.splitlines())
        return {name.removeprefix(prefix): commit for commit, name in pairs}

    async def checkouts(self) -> dict[Path, str | None]:
        """Each worktree, the main one first, with the branch it has checked out."""
        found: dict[Path, str | None] = {}
        try:
            listing = await self.git.read("worktree", "list", "--porcelain")
        except GitError:  # Git gives up on meeting one that is half added.
            listing = await self.git.read_between_writes("worktree", "list", "--porcelain")
        for entry in listing.split("\n\n"):
            fields = dict(line.partition(" ")[::2] for line in entry.split("\n") if line)
            branch = fields.get("branch", "").removeprefix("refs/heads/")
            # With a separate git folder, git lists that folder in place of the main worktree.
            is_ours = not found and own_git_dir(self.checkout) == self.git_dir
            found[self.checkout.resolve() if is_ours else Path(fields["worktree"])] = branch or None
        return found

    async def identity(self) -> list[str]:
        """Settings, for `-c`, with which a commit is named and signed as the owner's would be."""
        if self._identity is None:
            self._identity = await identity_settings(self.git)
        return list(self._identity)

    async def record_commit(self, tree: str, parent: str, message: str) -> str:
        """A commit that no hook sees and nothing signs, so that making it cannot fail or hang."""
        return await self.git.write(
            *("commit-tree", "--no-gpg-sign", "-p", parent, tree),
            stdin=message,
            settings=await self.identity(),
        )

    async def record_merge(self, parent: str, commit: str, message: str, timeout: float) -> str:
        """Of a commit that sits on `parent`."""
        return await self.record_signed(f"{commit}^{{tree}}", [parent, commit], message, timeout)

    async def record_signed(
        self, tree: str, parents: Sequence[str], message: str, timeout: float
    ) -> str:
        """A commit that no hook sees. It is signed if the owner's commits are."""
        signs = await self.git.read_or_none("config", "--type=bool", "commit.gpgSign") == "true"
        return await self.git.write(
            *("commit-tree", "--gpg-sign" if signs else "--no-gpg-sign"),
            *(word for parent in parents for word in ("-p", parent)),
            tree,
            stdin=message,
            settings=await self.identity(),
            timeout=timeout,
        )

    async def set_branch(self, branch: str, commit: str) -> None:
        await self.git.write("update-ref", f"refs/heads/{branch}", commit)

    async def delete_branch(self, branch: str, expected: str) -> None:
        """Fails if the branch has moved from `expected`."""
        await self.git.write("update-ref", "-d", f"refs/heads/{branch}", expected)


def _registered_remote(home: Home, checkout: Path) -> str:
    with suppress(SettingsError):  # Whatever needs a project has already said so.
        if project := SettingsFile(home, home.registry, Registry).current().at(checkout):
            return project.remote_name
    return DEFAULT_REMOTE
