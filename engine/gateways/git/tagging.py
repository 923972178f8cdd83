"""Tags, here and on origin. Nothing in this file can move or delete one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from engine.gateways.git import origin
from engine.gateways.git.repository import Repository
from stores.errors import Refused

_PREFIX = "refs/tags/"
STABLE_VERSION = re.compile(r"(v?)(\d+)\.(\d+)\.(\d+)")
ANY_VERSION = r"(?:[A-Za-z][\w-]*/)*(?:[A-Za-z][\w-]*)?\d+(?:\.\d+)+(?:[-+.]?[0-9A-Za-z]+)*+"


@dataclass(frozen=True)
class Tags:
    """The commit of each, by name."""

    repository: Repository
    local: dict[str, str]
    remote: dict[str, str] | None
    """None if this project's releases stay on this machine."""

    @classmethod
    async def of(cls, repository: Repository, publishes: bool) -> "Tags":
        publishing = publishes and await origin.exists(repository)
        remote = await on_origin(repository) if publishing else None
        return cls(repository, await local(repository), remote)

    @property
    def published(self) -> dict[str, str]:
        return self.local if self.remote is None else self.remote

    @property
    def known(self) -> dict[str, str]:
        return self.local | self.published

    def clash(self, name: str, commit: str | None = None) -> str | None:
        """Why `name` cannot be the tag of `commit`."""
        there = f"on {self.repository.remote}"
        for place, found in ((there, self.remote or {}), ("in your repository", self.local)):
            if found.get(name, commit) != commit:
                where = f"{place}, at {found[name][:12]}"
                return f"the tag {name} already exists {where}, and Foundry never moves a tag"
        return None

    async def latest(self, commit: str, besides: str | None = None) -> str | None:
        """The highest version in the commit's history."""
        known = self.known
        for name in highest_first(known.keys() - {besides or ""}):
            tagged = await self.repository.resolve(known[name])
            if tagged and await self.repository.contains(commit, tagged):
                return name
        return None

    def require_whole_history(self) -> None:
        """Before taking a release for the first."""
        if self.repository.is_shallow and any(map(is_version, self.known)):
            raise Refused(
                "The clone is too shallow to show which release came last."
                f" {self.repository.how_to_deepen}"
            )

    def release_of(self, commit: str) -> str | None:
        found = (name for name, tagged in self.published.items() if tagged == commit)
        return next(filter(is_version, found), None)


def is_version(tag: str) -> bool:
    return re.fullmatch(ANY_VERSION, tag, re.ASCII) is not None


def highest_first(tags: Iterable[str]) -> list[str]:
    """Those of the form MAJOR.MINOR.PATCH, with or without a `v`."""
    return sorted(filter(version_numbers, tags), key=version_numbers, reverse=True)


def version_numbers(tag: str) -> tuple[int, ...]:
    match = STABLE_VERSION.fullmatch(tag)
    return tuple(map(int, match.groups()[1:])) if match else ()


async def local(repository: Repository) -> dict[str, str]:
    """The commit of each, by name."""
    listing = await repository.git.read_or_none("show-ref", "--tags", "--dereference")
    return _peeled(listing or "")


async def on_origin(repository: Repository) -> dict[str, str]:
    return _peeled(await origin.list_refs(repository, "--tags"))


async def create(
    repository: Repository, name: str, commit: str, message: str, timeout: float
) -> None:
    """Annotated, and signed if the owner's settings say so."""
    await repository.git.write(
        *("tag", "--annotate", "--cleanup=whitespace", "--file=-", "--", name, commit),
        stdin=message,
        settings=await repository.identity(),
        timeout=timeout,
    )


def _peeled(listing: str) -> dict[str, str]:
    """An annotated tag has a second line, ending `^{}`, that gives its commit."""
    pairs = (line.split() for line in listing.splitlines())
    return {ref.removeprefix(_PREFIX).removesuffix("^{}"): target for target, ref in pairs}
