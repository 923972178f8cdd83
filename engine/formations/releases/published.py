"""The releases that a repository has had."""

from dataclasses import dataclass

from engine.formations.releases.versions import highest_first, is_version
from engine.gateways.git import Repository, origin, tagging
from engine.landing.workspace import Workspace
from stores.errors import Refused


@dataclass(frozen=True)
class Tags:
    """The commit of each, by name."""

    repository: Repository
    local: dict[str, str]
    remote: dict[str, str] | None
    """None if this project's releases stay on this machine."""

    @classmethod
    async def of(cls, space: Workspace) -> "Tags":
        repository = space.repository
        publishing = space.project.publishes and await origin.exists(repository)
        remote = await tagging.on_origin(repository) if publishing else None
        return cls(repository, await tagging.local(repository), remote)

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
