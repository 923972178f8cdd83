"""One run's repository and worktree, as a step sees them."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.agents.runs import Site
from engine.agents.sandboxes import bare_sandbox
from engine.change.landing.trunk import Trunk
from engine.change.pipeline import Ending, StageResult, next_stage
from engine.change.released import released_policy
from engine.change.worktree.pool import worktree_of
from engine.core import Change, StepContext
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.confinement.under_git import UnderGit
from engine.gateways.gates import Shell
from engine.gateways.git import Repository, Worktree
from engine.gateways.git.worktree_git import GitWithoutReplacements
from engine.gateways.processes.passage import Passage
from stores.database import Tx
from stores.errors import FoundryError
from stores.home import Home
from stores.settings.gates import Gate
from stores.settings.hosts import pool_among
from stores.settings.registry import LandingMode, Project
from stores.store import Store
from stores.text import slug
from stores.work import items, runs
from stores.work.change_policy import ChangePolicy, Stage
from stores.work.runs import Run

BRANCH_PREFIX = "foundry-task/"
SCRATCH = ".foundry"


def worktrees_of(home: Home, project: Project) -> Path:
    return home.worktrees.resolve() / project.folder_name


def install_folder(home: Home, project: Project) -> Path:
    return home.root.resolve() / "installs" / project.folder_name


def live_runs(tx: Tx) -> list[Run]:
    found = (runs.find(tx, item.id) for item in items.occupying(tx) if item.state.is_live)
    return [run for run in found if run]


def live_worktrees(tx: Tx) -> set[Path]:
    located = (run.but(worktree=worktree_of(run)) for run in live_runs(tx))
    return {path for run in located for path in (run.worktree, *side_worktrees(run))}


def side_worktrees(run: Run) -> list[Path]:
    return sorted(run.worktree.parent.glob(f"{run.worktree.name}.*"))


async def repository_of(store: Store, run: Run) -> Repository:
    """Where it was when the run began or, if it has moved, where it is registered."""
    registered = store.registry.current().find(run.project.name) or run.project
    path = run.project.path if (run.project.path / ".git").exists() else registered.path
    return _unreplaced(await Repository.reopen(store.home, path, registered.remote_name))


def _unreplaced(repository: Repository) -> Repository:
    repository.git = GitWithoutReplacements(repository.checkout, repository.git.lock)
    return repository


@dataclass(frozen=True)
class Workspace:
    step: StepContext
    run: Run
    repository: Repository
    as_the_owner: bool = False
    """Its commands are meant to change the host, so no sandbox applies."""
    is_beside: bool = False
    """It is a second worktree of its run, so what is saved there is not put on the run's branch."""

    @classmethod
    async def begin(
        cls, step: StepContext, project: Project, onto: str | None = None
    ) -> "Workspace":
        """Choose the base and the names. Nothing is created yet."""
        repository = _unreplaced(await Repository.of(step.home, project))
        if onto:
            trunk = await Trunk.kept_local(repository, onto)
        else:
            trunk = await Trunk.of(repository, project, fetch=not step.dry_run)
        item = step.item
        # A branch that has been a pull request would be taken for the same one again.
        again = f"-after-{earlier.number}" if (earlier := item.outcome.pull_request) else ""
        run = Run(
            item_id=item.id,
            project=project,
            onto=onto,
            base=await trunk.newest(),
            base_is_fresh=trunk.unreachable is None,
            branch=f"{BRANCH_PREFIX}{slug(item.objective, 'task')}-{item.id[3:11]}{again}",
            worktree=worktrees_of(step.home, project) / item.id,
        )
        return cls(step, run, repository).running_hooks()

    @classmethod
    async def of(cls, step: StepContext) -> "Workspace":
        run = await step.read(partial(runs.find, item_id=step.item.id))
        if run is None:
            raise FoundryError(f"{step.item.id} has no base to work from.")
        if run.policy is None:
            policy = await step.read(partial(released_policy, item=step.item, event=step.event))
            run = run.but(policy=policy)
        repository = await repository_of(step.store, run)
        space = cls(step, run, repository).located().running_hooks()
        await space.worktree.git.settled()
        return space

    @property
    def policy(self) -> ChangePolicy:
        assert self.run.policy is not None, "stored when the base is chosen"
        return self.run.policy

    @property
    def provider(self) -> str:
        return str(self.run.provider)

    @property
    def pool(self) -> str | None:
        """Where its setup, agents and gates run. None is this host."""
        if self.as_the_owner:
            return None
        item, project = self.step.item, self.run.project
        return item.pool if item.project == project.name else pool_among(project.run_on)

    @property
    def site(self) -> Site:
        """For an agent to work in."""
        passage = self.passage_to(self.pool)
        return Site(self.step, self.run.worktree, self.project, self.repository, passage)

    @property
    def shell(self) -> Shell:
        run, passage = self.run, self.passage_to(self.pool)
        return Shell(self.step.processes, run.worktree, run.item_id, self.sandbox, passage)

    def pool_of(self, gate: Gate) -> str | None:
        return pool_among(gate.run_on, self.pool)

    def passage_to(self, pool: str | None) -> Passage | None:
        if pool is None:
            return None
        run, home, resources = self.run, self.step.home, self.step.resources()
        trunk = (f"refs/heads/{run.target}", f"refs/remotes/{self.repository.remote}/{run.target}")
        return Passage(
            pool=pool,
            home=home.root,
            git_dir=self.repository.git_dir,
            admin=self.worktree.git.admin,
            trunk=dict.fromkeys(trunk, run.base),
            carried=(SCRATCH,),
            provided=run.provided,
            places={
                "sessions": home.agent_sessions,
                "agent_cache": home.agent_cache,
                "gate_cache": home.gate_cache,
                **({"temp": resources.temp} if resources else {}),
            },
        )

    @property
    def by_stranger(self) -> bool:
        return self.run.policy is not None and self.run.policy.by_stranger

    @property
    def is_confined(self) -> bool:
        if self.as_the_owner:
            return False
        asked = self.run.policy.confined if self.run.policy else None
        return self.by_stranger or (self.project.confines_gates if asked is None else asked)

    @property
    def sandbox(self) -> Sandbox | None:
        """For any code in its worktree."""
        return self._sandbox() if self.is_confined else None

    def _sandbox(self) -> Sandbox:
        step = self.step
        bare = bare_sandbox(step, self.run.worktree, self.repository)
        return bare.as_allowed_in(self.project, step.home, stranger=self.by_stranger)

    async def require_sandbox(self) -> None:
        if sandbox := self.sandbox:
            await asyncio.to_thread(sandbox.require)

    def running_hooks(self) -> "Workspace":
        """Tells its repository's git how."""
        self.repository.git.hook_variables = self.step.variables
        self.repository.git.confiner = UnderGit(self._sandbox) if self.is_confined else None
        return self

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.repository, self.run.worktree)

    @property
    def project(self) -> Project:
        """As registered now, so that switching off `push` reaches work in flight."""
        project = self.step.store.registry.current().find(self.run.project.name) or self.run.project
        if self.run.onto:  # The owner reviews that branch, and publishes it themselves.
            return project.but(landing=LandingMode.AUTO, actions=project.actions.but(push=False))
        return project

    @property
    def commit(self) -> str:
        """The work so far."""
        return self.run.commit or self.run.start or self.run.base

    @property
    def never_lands(self) -> set[str]:
        return {SCRATCH, *self.run.provided}

    @property
    def saved(self) -> Change:
        return partial(runs.save, run=self.run)

    def following(self, result: StageResult) -> Stage | Ending:
        """What comes after this result of the current attempt."""
        return next_stage(self.policy, self.run.attempts, result, self.run.free_attempts)

    def but(self, **changes: object) -> "Workspace":
        return replace(self, run=self.run.but(**changes))

    def beside(self, label: str, commit: str) -> "Workspace":
        """For a second worktree, of a commit with none of the work. It goes when the run's does."""
        path = self.run.worktree.with_name(f"{self.run.worktree.name}.{label}")
        other = self.but(
            worktree=path, base=commit, start=commit, commit=None, continues=None, provided=()
        )
        return replace(other, step=self.step.within(label), is_beside=True)

    def located(self) -> "Workspace":
        """With the path that its worktree has now, since a warm one is leased and given back."""
        return self.but(worktree=worktree_of(self.run))

    async def trunk(self, *, fetch: bool) -> Trunk:
        """What the work lands on."""
        if self.run.onto:
            return await Trunk.kept_local(self.repository, self.run.onto)
        return await self.projects_trunk(fetch=fetch)

    async def projects_trunk(self, *, fetch: bool) -> Trunk:
        project = self.project.but(branch=self.run.project.branch)
        return await Trunk.of(self.repository, project, fetch=fetch)

    async def restore(self, commit: str) -> None:
        """Discard whatever a gate, a hook or a reviewer left in the worktree."""
        await self.worktree.reclaim()
        await self.worktree.restore(commit, keep=self.never_lands)
        await asyncio.to_thread(self.worktree.bring_back)
