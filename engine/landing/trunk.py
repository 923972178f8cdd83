"""Where trunk is, given that there is one here and one on origin."""

from dataclasses import dataclass, replace

from engine.gateways.git import GitError, Repository, origin
from engine.gateways.git.proofs import prove_held
from stores.errors import FoundryError
from stores.settings.registry import Landing, Project


class Diverged(FoundryError):
    code = "diverged"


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

    @classmethod
    async def of(cls, repository: Repository, project: Project, *, fetch: bool) -> "Trunk":
        trunk = await cls.look(repository, project.branch, fetch=fetch)
        return replace(trunk, origin_leads=project.landing is Landing.PR)

    @classmethod
    async def look(cls, repository: Repository, branch: str, *, fetch: bool) -> "Trunk":
        has_origin = await origin.exists(repository)
        remote, unreachable = None, None
        if has_origin and fetch:
            try:
                remote = await origin.fetch(repository, branch)
            except GitError as error:
                unreachable = error.output
        if has_origin and (unreachable is not None or not fetch):
            remote = await origin.last_seen(repository, branch)
        local = await repository.branch_tip(branch)
        return cls(repository, branch, local, remote, has_origin, unreachable)

    @classmethod
    async def kept_local(cls, repository: Repository, branch: str) -> "Trunk":
        """A branch that stands in for trunk, and has no counterpart on origin."""
        tip = await repository.branch_tip(branch)
        return cls(repository, branch, tip, remote=None, has_origin=False, stands_in=True)

    async def newest(self) -> str:
        """Whichever of the two contains the other."""
        newest = await self.likely_base()
        if self.remote is None or await self.repository.contains(newest, self.remote):
            return newest
        raise Diverged(
            f"{self.branch} and origin/{self.branch} have diverged in {self.repository.checkout}."
            " Merge or rebase them there first."
        )

    async def likely_base(self) -> str:
        """For a look ahead without fetching, when divergence may yet be mended."""
        if self.remote and self.origin_leads:
            return self.remote
        if self.local and self.remote and await self.repository.contains(self.remote, self.local):
            return self.remote
        return self.local or self.remote or self._missing()

    async def prove_holds(self, work: str) -> tuple[str | None, str]:
        """The trunk commit that holds the work and the proof, or None and why there is none."""
        trunks = {
            f"local trunk refs/heads/{self.branch}": self.local,
            f"origin trunk refs/remotes/origin/{self.branch}": not self.unreachable and self.remote,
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
