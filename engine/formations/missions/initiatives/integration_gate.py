"""Several projects' trunks in one folder, and a gate run across them. No checkout is touched."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.change.landing.trunk import Trunk
from engine.change.worktree.setup import copy_local_files
from engine.core.journal import Journal
from engine.gateways.confinement.git_view import forget_logins, lenders
from engine.gateways.confinement.layout import Unconfinable
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.gates import Shell, bounded_view, keep_logs
from engine.gateways.git import Repository, Worktree
from engine.gateways.git.config import shared_git_dir
from engine.gateways.processes import Finished, Processes
from stores import times
from stores.disk.files import delete_tree
from stores.errors import FoundryError
from stores.home import Home
from stores.missions.initiatives import IntegrationResult, SharedEvidence
from stores.record import Record
from stores.settings.registry import Project, Registry


class IntegrationRequest(Record):
    """All that a host needs to be told, since it has a registry of its own."""

    gate: SharedEvidence
    commits: dict[str, str]
    item_id: str

    def result(
        self, output: str, passed: bool = False, logs: Sequence[str] = ()
    ) -> IntegrationResult:
        return IntegrationResult(
            command=str(self.gate.command),
            host=self.gate.host,
            passed=passed,
            commits=self.commits,
            output=output,
            logs=tuple(logs),
            checked_at=times.now(),
        )


async def trunks(home: Home, projects: Sequence[Project], *, fetch: bool) -> dict[str, str]:
    """By project. With `fetch` they are current, or this says why they cannot be known to be."""
    found = {}
    for project in projects:
        trunk = await Trunk.of(await Repository.of(home, project), project, fetch=fetch)
        if trunk.unreachable is not None:
            raise FoundryError(f"Cannot fetch the trunk of {project.name}: {trunk.unreachable}")
        found[project.name] = await (trunk.newest() if fetch else trunk.likely_base())
    return found


def moved(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Empty if none has."""
    return "; ".join(
        f"{name} is at {now[name][:12]}, not {commit[:12]}"
        for name, commit in before.items()
        if now[name] != commit
    )


async def clone_all(
    home: Home, projects: Sequence[Project], commits: Mapping[str, str], folder: Path
) -> list[Worktree]:
    copies = []
    for project in projects:
        source = await Repository.of(home, project)
        copies.append(await Worktree.clone(source, commits[project.name], folder / project.name))
    return copies


@dataclass(frozen=True)
class IntegrationRunner:
    """Where one gate is tried. Each gets fresh copies, so none sees what another left."""

    home: Home
    folder: Path
    processes: Processes
    journal: Journal
    registry: Registry = field(default_factory=Registry)

    async def run(
        self, trial: IntegrationRequest, projects: Sequence[Project]
    ) -> IntegrationResult:
        try:
            return await self._run(trial, projects)
        except FoundryError as error:
            return trial.result(str(error))

    async def clear(self) -> None:
        await asyncio.to_thread(delete_tree, self.folder)

    async def _run(
        self, trial: IntegrationRequest, projects: Sequence[Project]
    ) -> IntegrationResult:
        folder, gate, sandbox = self.folder, trial.gate, self._sandbox(projects)
        if sandbox:
            await asyncio.to_thread(sandbox.require)

        async def prepare() -> list[str]:
            copies = await clone_all(self.home, projects, trial.commits, folder)
            for project, copy in zip(projects, copies, strict=True):
                if project.copy_globs:
                    await copy_local_files(project, copy)
                if sandbox:
                    await asyncio.to_thread(forget_logins, copy.path / ".git")
            return [path for path in gate.artifacts if not (folder / path).exists()]

        # Unrun, because a runner may pass a test that is not there.
        if missing := await self.journal.once(f"{folder.name}-copies", list[str], prepare):
            return trial.result(f"missing artifact: {', '.join(missing)}")
        for number, project in enumerate(projects):
            if script := project.setup_command:
                shell = Shell(self.processes, folder / project.name, trial.item_id, sandbox)
                shell = shell.with_network()
                finished = await shell.run(f"{folder.name}-setup{number}", script, project.timeout)
                if not finished.ok:
                    return await self._ended(
                        trial, finished, f"setting up {project.name} failed:\n"
                    )
        shell = Shell(self.processes, folder, trial.item_id, sandbox)
        finished = await shell.run(folder.name, str(gate.command), gate.timeout_secs)
        return await self._ended(trial, finished)

    def _sandbox(self, projects: Sequence[Project]) -> Sandbox | None:
        """If any project asks for one. Each runs the others' code, so all must allow an extra."""
        if not (asking := [project for project in projects if project.confines_gates]):
            return None
        if len({project.gate_image for project in asking}) > 1:
            raise Unconfinable("Its projects name different images in gate_image.")

        def agreed(key: str) -> tuple[object, ...]:
            return tuple(set.intersection(*(set(getattr(it, key)) for it in asking)))

        joint = asking[0].but(
            name="+".join(project.name for project in projects),
            gate_network=all(project.gate_network for project in asking),
            **{key: agreed(key) for key in ("gate_read", "gate_write", "gate_env")},
        )
        git_dirs = [shared_git_dir(project.path) for project in projects]
        borrowed = tuple(it for each in git_dirs for it in (each / "objects", *lenders(each)))
        scratch = self.folder.with_name(f"{self.folder.name}.sandbox")
        bare = Sandbox.around(self.folder, self.home, self.registry, scratch)
        return bare.but(readable=borrowed).as_allowed_in(joint, self.home)

    async def _ended(
        self, trial: IntegrationRequest, finished: Finished, lead: str = ""
    ) -> IntegrationResult:
        logs = await asyncio.to_thread(keep_logs, self.home.gate_logs, {"integration": finished})
        output = bounded_view(finished) or ("" if finished.ok else f"it {finished.how_it_ended}")
        return trial.result(lead + output, finished.ok, logs)
