"""Where trunk is, given that there is one here and one on origin."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from engine.gateways.git import GitError, Repository, origin
from engine.gateways.git.proofs import prove_held
from stores.errors import FoundryError
from stores.settings.registry import LandingMode, Project


class Diverged(FoundryError):
    code = "diverged"


def how_to_follow(project: Project, remotes: Sequence[str]) -> str:
    choice = shlex.quote(remotes[0]) if len(remotes) == 1 else "NAME"
    command = f"`foundry registry edit {shlex.quote(project.name)} --remote {choice}`"
    if len(remotes) == 1:
        return f"Its only remote is '{remotes[0]}'. To follow that, run {command}."
    return f"Its remotes are {', '.join(remotes)}. To follow one, run {command}."


def no_such_remote(project: Project, remotes: Sequence[str]) -> str:
    clear = f"Add it, or run `foundry registry edit {shlex.quote(project.name)} --remote ''`."
    advice = how_to_follow(project, remotes) if remotes else clear
    return f"{project.path} has no remote named '{project.remote}'. {advice}"


@dataclass(frozen=True)
class Trunk:
    repository: Repository
    branch: str
    local: str | None
    remote: str | None
    has_origin: bool
    unreachable: str | None = None
    """Why origin could not be fetched. `remote` is then what was last seen of it."""
    origin_leads: bool = False
    """Work goes by pull request, so it builds on origin's trunk whatever the owner's holds."""
    stands_in: bool = False
    fetched: bool = False
    remotes: tuple[str, ...] = ()
    """The names of all that the repository has."""
    misnamed: str | None = None
    """Says so if the project names a remote that is not among them."""

    @classmethod
    async def of(cls, repository: Repository, project: Project, *, fetch: bool) -> "Trunk":
        trunk = await cls.look(
            repository.following(project.remote_name), project.branch, fetch=fetch
        )
        if project.remote and not trunk.has_origin:
            misnamed = no_such_remote(project, trunk.remotes)
            trunk = replace(trunk, misnamed=misnamed, unreachable=misnamed)
        return replace(trunk, origin_leads=project.landing is LandingMode.PR)

    @classmethod
    async def look(cls, repository: Repository, branch: str, *, fetch: bool) -> "Trunk":
        remotes = await origin.remotes(repository)
        has_origin = repository.remote in remotes
        is_tracked, unreachable = has_origin, None
        if has_origin and fetch:
            try:
                is_tracked = await origin.refresh(repository, branch)
            except GitError as error:
                unreachable = error.output
        if is_tracked:
            tracking = origin.tracking_ref(repository, branch)
            local, remote = await repository.resolve_refs(f"refs/heads/{branch}", tracking)
        else:
            local, remote = await repository.branch_tip(branch), None
        return cls(
            repository,
            branch,
            local,
            remote,
            has_origin,
            unreachable,
            fetched=fetch,
            remotes=remotes,
        )

    @classmethod
    async def kept_local(cls, repository: Repository, branch: str) -> "Trunk":
        """A branch that stands in for trunk, and has no counterpart on origin."""
        tip = await repository.branch_tip(branch)
        return cls(repository, branch, tip, remote=None, has_origin=False, stands_in=True)

    @property
    def remote_branch(self) -> str:
        return f"{self.repository.remote}/{self.branch}"

    async def newest(self) -> str:
        """Whichever of the two contains the other."""
        newest = await self.likely_base()
        repository, both = self.repository, f"{self.branch} and {self.remote_branch}"
        if self.remote is None or await repository.contains(newest, self.remote):
            if self.fetched and repository.is_partial:
                await origin.fetch_missing_files(repository, newest)
            return newest
        if repository.is_shallow and not await repository.merge_base(newest, self.remote):
            raise Diverged(
                f"The clone is too shallow to show how {both} are related."
                f" {repository.how_to_deepen}"
            )
        raise Diverged(
            f"{both} have diverged in {repository.checkout}. Merge or rebase them there first."
        )

    async def likely_base(self) -> str:
        """For a look ahead without fetching, when divergence may yet be mended."""
        if self.misnamed:
            raise FoundryError(self.misnamed)
        if self.remote and self.origin_leads:
            return self.remote
        if self.local and self.remote and await self.repository.contains(self.remote, self.local):
            return self.remote
        return self.local or self.remote or self._missing()

    async def prove_holds(self, work: str) -> tuple[str | None, str]:
        """The trunk commit that holds the work and the proof, or None and why there is none."""
        there = f"{self.repository.remote} trunk refs/remotes/{self.remote_branch}"
        trunks = {
            f"local trunk refs/heads/{self.branch}": self.local,
            there: not self.unreachable and self.remote,
        }
        explanation = f"{self.branch} cannot be found"
        for label, commit in trunks.items():
            if commit:
                proof = await prove_held(self.repository, commit, work)
                if proof.holds:
                    return commit, f"superseded by {label} at {commit} ({proof.explanation})"
                explanation = f"trunk does not hold it: {proof.explanation}"
        return None, explanation

    async def unpushed(self) -> int | None:
        """How many commits are only here. None if there are not two trunks to compare."""
        if self.local is None or self.remote is None:
            return None
        return len(await self.repository.commits(self.remote, self.local))

    async def holds(self, commit: str) -> bool:
        """Here or on origin."""
        if await self.holds_on_origin(commit):
            return True
        return self.local != self.remote and await self.holds_locally(commit)

    async def holds_locally(self, commit: str) -> bool:
        return self.local is not None and await self.repository.contains(self.local, commit)

    async def holds_on_origin(self, commit: str) -> bool:
        return self.remote is not None and await self.repository.contains(self.remote, commit)

    def _missing(self) -> str:
        if self.stands_in:
            raise FoundryError(f"{self.branch} is gone from {self.repository.checkout}.")
        raise FoundryError(
            f"{self.repository.checkout} has no commit on a branch named '{self.branch}'."
            " Make a first commit, or name the trunk with --branch."
        )
