"""A throwaway git folder, which a confined command finds where the repository's own should be.

It has the history to read, and a copy of the worktree's HEAD and index. So `git status` and
`git add` both work, and nothing that they write outlives the command. It lacks what the real one
must not give away: logins in its settings, keys for filters, and the state of other worktrees.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.confinement.credentials import text_of, without_login
from engine.gateways.confinement.layout import Mount, Unconfinable
from engine.gateways.environment import NO_PUSH_URL, child_environment
from engine.gateways.git.config import as_config, own_git_dir

_SHARED = ("refs/heads", "refs/tags", "refs/remotes", "packed-refs", "reftable", "shallow", "info")
_OF_A_WORKTREE = ("HEAD", "index", "commondir", "gitdir", "COMMIT_EDITMSG")
_OF_THE_REPOSITORY = re.compile(
    r"core\.(repositoryformatversion|bare|worktree|filemode|symlinks|ignorecase|autocrlf|eol)"
    r"|extensions\.(objectformat|refstorage|partialclone)|remote\..+\.(url|fetch|promisor)"
    r"|branch\..+\.(remote|merge)|submodule\..+\.(url|active)"
)
_OF_THE_OWNER = re.compile(r"user\.(name|email)|init\.defaultbranch")
_CAN_HOLD_A_LOGIN = re.compile(r"http\..*|credential\..*|.*(token|pass|secret).*")
Settings = Sequence[tuple[str, str, str]]
"""Each one's scope, key and value."""


class GitView:
    def __init__(self, directory: Path, git_dir: Path) -> None:
        self._directory, self._git_dir = directory, git_dir
        self.admin = own_folder(directory, git_dir)
        self._settings = _settings(f"--git-dir={git_dir}", "config")

    @property
    def identity(self) -> str:
        """For a home, since many a test suite makes commits."""
        return _only(_OF_THE_OWNER, self._settings)

    def stand_in(self, folder: Path) -> list[Mount]:
        real, view = self._git_dir, folder / "git"
        own = seen_in(folder, self.admin, real)
        for made in (view / "objects/info", view / "refs", own):
            made.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(real / "HEAD", view / "HEAD")
        for name in _OF_A_WORKTREE:
            with suppress(FileNotFoundError):
                shutil.copy2(self.admin / name, own / name)
        local = [setting for setting in self._settings if setting[0] == "local"]
        no_push = as_config(f"url.{NO_PUSH_URL}/.pushInsteadOf", "")
        _write(view / "config", _only(_OF_THE_REPOSITORY, local) + no_push)
        lent = [Mount(folder / "objects", real / "objects"), *map(Mount.in_place, lenders(real))]
        _write(view / "objects/info/alternates", "".join(f"{it.target}\n" for it in lent))
        parts = [real / name for name in _SHARED]
        parts += [self.admin / "modules", self.admin / "reftable"]
        parts += self.admin.glob("sharedindex.*")
        mounts = [Mount(real, view, writable=True), *lent, *self._link()]
        mounts += [Mount.in_place(part) for part in parts if part.exists()]
        for number, config in enumerate(_configs_of_submodules(self.admin)):
            mounts.append(Mount(config, _write(folder / f"module-{number}", _cleaned(config))))
        return mounts

    def read_only(self) -> list[Mount]:
        """For a confinement that cannot mount, and so has to show the settings as they are."""
        real = self._git_dir
        for scope, key, value in self._settings:
            has_login = without_login(key + value) != key + value and "ssh://" not in key + value
            if scope == "local" and (has_login or _CAN_HOLD_A_LOGIN.fullmatch(key)):
                raise Unconfinable(
                    f"{without_login(key)} in {real / 'config'} may hold a login, which this"
                    " sandbox cannot hide. Move it to your global git settings."
                )
        parts = [real / name for name in (*_SHARED, "refs", "objects", "config", "HEAD")]
        parts += [*(self.admin / name for name in _OF_A_WORKTREE), *lenders(real)]
        return [*self._link(), *(Mount.in_place(part) for part in parts if part.exists())]

    def _link(self) -> list[Mount]:
        """Rewritten, it would lead Foundry's own git to settings that name any program."""
        return [Mount.in_place(self._directory / ".git")] * (self._directory / ".git").is_file()


def seen_in(folder: Path, admin: Path, git_dir: Path) -> Path:
    """Where a command's folder has its copy of the worktree's own git folder."""
    return folder / "git" / admin.relative_to(git_dir)


def lenders(git_dir: Path) -> list[Path]:
    """The object folders that it borrows from."""
    lines = (text_of(git_dir / "objects/info/alternates") or "").splitlines()
    named = [(git_dir / "objects" / line).resolve() for line in lines if line and line[0] != "#"]
    return [each for it in named if it.is_dir() for each in (it, *lenders(it.parent))]


def forget_logins(git_dir: Path) -> None:
    """For a throwaway clone, whose git folder a command gets as it is."""
    for config in (git_dir / "config", *_configs_of_submodules(git_dir)):
        _write(config, _cleaned(config))


def own_folder(directory: Path, git_dir: Path) -> Path:
    """Whatever ran there before may have pointed `.git` at something that is not to be shown."""
    with suppress(OSError, ValueError):
        admin, link = own_git_dir(directory), directory / ".git"
        if admin == git_dir and not link.is_symlink():
            return admin
        named = (admin / (admin / "gitdir").read_text().rstrip("\n")).resolve()
        if admin.parent == git_dir / "worktrees" and named == link:
            return admin
    raise Unconfinable(f"{directory} is no longer a worktree of its repository.")


def _configs_of_submodules(admin: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(admin / "modules"):
        if "HEAD" in files and "config" in files:
            inner[:] = [name for name in inner if name == "modules"]
            yield Path(folder, "config")


def _cleaned(config: Path) -> str:
    return _only(_OF_THE_REPOSITORY, _settings("config", f"--file={config}"))


def _settings(*arguments: str) -> Settings:
    argv = ["git", *arguments, "--list", "-z", "--show-scope"]
    listing = subprocess.run(argv, capture_output=True, cwd="/", env=child_environment()).stdout
    fields = os.fsdecode(listing).split("\0")[:-1]
    entries = zip(fields[::2], (field.partition("\n") for field in fields[1::2]), strict=True)
    return [(scope, key, value if given else "true") for scope, (key, given, value) in entries]


def _only(wanted: re.Pattern[str], settings: Settings) -> str:
    kept = ((key, value) for _, key, value in settings if wanted.fullmatch(key))
    return "".join(as_config(key, without_login(value)) for key, value in kept)


def _write(path: Path, text: str) -> Path:
    path.write_bytes(os.fsencode(text))
    return path
