"""Noticing that the shared repository was altered while an agent or its code ran.

A watch keeps a snapshot on disk for as long as a worktree is in use. A difference from it becomes
the repository's alarm, which lasts until the owner undoes the change or trusts it. Nothing is ever
put back. Instead, while the alarm lasts, every git command of Foundry's includes a file of settings
that override what was changed.

Nothing says who made a change, so the alarm names every item that was under watch at the time.
"""

import asyncio
import re
from pathlib import Path
from typing import TypeVar

from engine.gateways.git import shared_state
from engine.gateways.git.config import as_config
from engine.gateways.git.repository import Repository
from engine.gateways.git.shared_state import TRANSPORT, Entry, Snapshot, are_alike
from stores.disk.files import write_atomically
from stores.home import Home
from stores.record import Record
from stores.text import one_line

_IF_UNSET = {
    "user.name": "Foundry",
    "user.email": "foundry@localhost",
    "core.autocrlf": "false",
    "core.eol": "native",
    "core.attributesfile": "/dev/null",
    "core.excludesfile": "/dev/null",
    "commit.gpgsign": "false",
    "gpg.program": "gpg",
    "gpg.openpgp.program": "gpg",
    "gpg.x509.program": "gpgsm",
    "gpg.ssh.program": "ssh-keygen",
    "gpg.format": "openpgp",
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
}
_EMPTY_IF_UNSET = ("filter.", "author.", "committer.", "gpg.ssh.defaultkeycommand")
_PROTOCOLS = ("", "file.", "git.", "ssh.", "http.", "https.", "ext.")
_SAFE_TO_SHOW = re.compile(r"(user|author|committer)\.(name|email)|core\.hookspath|include.*")
_USER_IN_URL = re.compile(r"(?<=://)[^/@\s]+@")


class Alteration(Record):
    before: Entry | None = None
    after: Entry | None = None

    @property
    def entry(self) -> Entry:
        entry = self.after or self.before
        assert entry is not None
        return entry

    def describe(self) -> str:
        """Most settings can hold a credential, so few values are given."""
        label = one_line(_USER_IN_URL.sub("", self.entry.label), 160)
        if self.after is None:
            return f"{label} was removed"
        if self.after.kind == "setting" and _SAFE_TO_SHOW.fullmatch(self.after.name):
            earlier = f", from {one_line(self.before.value, 60)}" if self.before else ""
            return f"{label} was set to {one_line(self.after.value, 60)}{earlier}"
        return f"{label} was {'changed' if self.before else 'added'}"


class _Baseline(Record):
    entries: Snapshot
    worktree: Path | None = None
    item_id: str | None = None


class Alarm(Record):
    worktree: Path
    """The one whose watch raised it."""
    baseline: Snapshot
    alterations: tuple[Alteration, ...]
    item_ids: tuple[str, ...] = ()

    @property
    def suspects(self) -> tuple[str, ...]:
        """The first release named each worktree after its item, and recorded only that."""
        return self.item_ids or (self.worktree.name,)

    @property
    def hides_files(self) -> bool:
        """No setting overrides these, so git may not have saved the work as it is on disk."""
        hiding = ("info/exclude", "info/attributes")
        return any(each.entry.name.endswith(hiding) for each in self.alterations)


R = TypeVar("R", _Baseline, Alarm)


class Watch:
    def __init__(self, repository: Repository, worktree: Path) -> None:
        self._repository = repository
        self._worktree = worktree
        self._file = _folder(repository) / f"{worktree.name}.json"

    async def begin(self, item_id: str | None = None) -> None:
        """One that has begun goes on, so a step that is replayed takes no second snapshot."""
        if self._file.exists():
            return
        began = _Baseline(entries=await self._now(), worktree=self._worktree, item_id=item_id)
        # Or what another item's agent has done so far would pass here for the owner's.
        for _, other in self._open_watches():
            await other.check()
        await _save(self._file, began)

    async def check(self) -> Alarm | None:
        """The repository's alarm, whichever watch raised it."""
        baseline, standing = _load(self._file, _Baseline), await alarm_of(self._repository)
        if baseline is None:
            return standing
        entries = standing.baseline if standing else baseline.entries
        raised_by = Watch(self._repository, standing.worktree) if standing else self
        if not (found := _between(entries, await raised_by._now())):
            return None
        if standing:
            alarm = standing.but(alterations=found)
        else:
            suspects = await self._suspects()
            alarm = Alarm(
                worktree=self._worktree, baseline=entries, alterations=found, item_ids=suspects
            )
        if alarm != standing:
            overrides = _overrides(alarm).encode()
            await asyncio.to_thread(write_atomically, self._repository.git.overrides, overrides)
            await _save(_alarm_file(self._repository), alarm)
        return alarm

    async def excuse_rewritten_hooks(self) -> None:
        """A tool that installs hooks writes the worktree's path into them, each time anew."""
        if baseline := _load(self._file, _Baseline):
            now = await self._now()
            hooks = {k: it for k, it in now.items() if it.kind == "hook" and k in baseline.entries}
            await _save(self._file, baseline.but(entries=baseline.entries | hooks))

    def end(self) -> None:
        self._file.unlink(missing_ok=True)

    def _open_watches(self) -> list[tuple[_Baseline, "Watch"]]:
        found = (_load(file, _Baseline) for file in sorted(self._file.parent.glob("*.json")))
        return [(it, Watch(self._repository, it.worktree)) for it in found if it and it.worktree]

    async def _suspects(self) -> tuple[str, ...]:
        named = [
            baseline.item_id
            for baseline, watch in self._open_watches()
            if baseline.item_id and _between(baseline.entries, await watch._now())
        ]
        return tuple(dict.fromkeys(named))

    async def _now(self) -> Snapshot:
        return await shared_state.take(
            self._repository, _own_config(self._repository, self._worktree)
        )


async def alarm_of(repository: Repository) -> Alarm | None:
    """With what is still not as it was. It ends when nothing is left."""
    if (alarm := _load(_alarm_file(repository), Alarm)) is None:
        return None
    now = await shared_state.take(repository, _own_config(repository, alarm.worktree))
    went_with_the_worktree = f"worktrees/{alarm.worktree.name}/config.worktree"
    left = tuple(
        each.but(after=now.get(each.entry.label))
        for each in alarm.alterations
        if not are_alike(now.get(each.entry.label), each.before)
        and (alarm.worktree.exists() or not each.entry.source.endswith(went_with_the_worktree))
    )
    if not left:
        _silence(repository)
    return alarm.but(alterations=left) if left else None


def trust(repository: Repository) -> None:
    """The repository is as its owner wants it, so any watch under way starts afresh too."""
    for baseline in _folder(repository).glob("*.json"):
        baseline.unlink(missing_ok=True)
    _silence(repository)


def end_watches_of(home: Home, item_id: str) -> None:
    """For an item that has ended, however it did. Any later change is not its doing."""
    for file in home.locks.glob("*.watches/*.json"):
        if (baseline := _load(file, _Baseline)) and baseline.item_id == item_id:
            file.unlink(missing_ok=True)


def _between(before: Snapshot, after: Snapshot) -> tuple[Alteration, ...]:
    def remote_of(entry: Entry) -> str | None:
        named = re.fullmatch(r"remote\.(.+)\.\w+", entry.name)
        return named[1] if named else None

    remotes = set(filter(None, map(remote_of, before.values())))

    def is_another_remote(entry: Entry) -> bool:
        """As `gh pr checkout` adds. Foundry does not talk to it."""
        return bool(remotes) and remote_of(entry) not in {None, "origin", *remotes}

    found = (
        Alteration(before=before.get(label), after=after.get(label))
        for label in before | after
        if not are_alike(before.get(label), after.get(label))
    )
    return tuple(each for each in found if not is_another_remote(each.entry))


def _overrides(alarm: Alarm) -> str:
    settings = {"core.hookspath": "/dev/null"}
    was = {it.name: it.value.rpartition("\n")[2] for it in alarm.baseline.values() if it.source}
    for entry in (each.entry for each in alarm.alterations):
        name = entry.name
        if entry.kind == "ref":
            settings["core.usereplacerefs"] = "false"
        elif TRANSPORT.fullmatch(name):  # Many of them add to a list, which cannot be taken back.
            settings |= {f"protocol.{each}allow": "never" for each in _PROTOCOLS}
        elif name in _IF_UNSET or name.startswith(_EMPTY_IF_UNSET):
            settings[name] = was.get(name, _IF_UNSET.get(name, ""))
    return "".join(as_config(name, value) for name, value in settings.items())


def _silence(repository: Repository) -> None:
    repository.git.overrides.unlink(missing_ok=True)
    _alarm_file(repository).unlink(missing_ok=True)


def _own_config(repository: Repository, worktree: Path) -> Path:
    return repository.git_dir / "worktrees" / worktree.name / "config.worktree"


def _folder(repository: Repository) -> Path:
    return repository.git.lock.with_suffix(".watches")


def _alarm_file(repository: Repository) -> Path:
    return repository.git.lock.with_suffix(".alarm")


def _load(path: Path, kind: type[R]) -> R | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None


async def _save(path: Path, record: Record) -> None:
    await asyncio.to_thread(write_atomically, path, record.to_text().encode())
