"""Making a worktree ready to work in: its commit, the owner's local files, the setup command."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.change.gate_file import trunk_gates
from engine.change.guards.hazards import watch_for_setup, watch_of
from engine.change.workspace import Workspace
from engine.change.worktree.gate_view import remember_what_was_provided
from engine.change.worktree.lease import FRESH, Lease, lease_held
from engine.change.worktree.setup_inputs import TOOLS, digest_for_any_host, reads_of
from engine.gateways.gates import bounded_view, keep_logs, scaled
from engine.gateways.git import Worktree, travel_notes
from engine.gateways.git.status import is_within
from engine.gateways.processes import Finished
from engine.gateways.processes.order import NOTHING, Setup
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.text import keep_end
from stores.work.runs import GateResult

Preparation = Callable[[Workspace], Awaitable[str]]
"""Puts earlier work into a new worktree, and returns the commit that holds it."""


class SetupFailed(FoundryError):
    pass


async def open_worktree(
    space: Workspace, preparation: Preparation | None = None, lease: Lease = FRESH
) -> Workspace:
    """Its path may differ in the workspace that is returned."""

    async def create() -> str:
        opened = await lease.take(space)
        if preparation is None:
            return space.run.base
        start = await preparation(opened)
        await space.repository.set_branch(space.run.branch, start)
        await opened.worktree.restore_tracked()
        return start

    return space.but(start=await space.step.journal.once("worktree", str, create)).located()


async def set_up(space: Workspace, setup_command: str | None) -> Workspace:
    """Whatever this adds to the worktree is recorded, so that it never lands."""
    if not space.project.copy_globs and not setup_command:
        await _try_sandbox_of_pool(space)
        return space
    globs = () if space.by_stranger else space.project.copy_globs
    project = space.project.but(path=space.run.project.path, copy_globs=globs)
    copied = await space.step.journal.once(
        "copy", list[str], partial(copy_local_files, project, space.worktree)
    )
    await _note_for_workers(space, "setup", setup_command, copied)
    if setup_command and space.pool:
        await _first_setup(space, setup_command, space.pool)
    else:
        await _try_sandbox_of_pool(space)
    if setup_command and await _is_needed_here(space):
        run_setup = partial(_first_setup, space, setup_command, None)
        await lease_held(space).provide(space, setup_command, copied, run_setup)
    provided, _ = await asyncio.gather(
        _untracked(space, copied), remember_what_was_provided(space.worktree, copied)
    )
    return space.but(provided=provided)


async def _is_needed_here(space: Workspace) -> bool:
    if space.pool is None:
        return True
    gates = await trunk_gates(space.repository, space.run.base)
    return any(space.pool_of(gate) is None for gate in gates)


async def _note_for_workers(
    space: Workspace, key: str, command: str | None, copied: Collection[str], *, again: bool = False
) -> None:
    """A worker sets its own copy up before its first command, whichever command that is."""
    if not space.step.home.hosts.exists():
        return
    setup, sandbox, run = None, space.shell.with_network().sandbox, space.run
    if command:
        # On earlier work the command runs an agent's code, so what it makes is for this item alone.
        is_trunks = not (again or run.commit) and await space.worktree.head() == run.base
        is_warm = space.project.warm and is_trunks and not space.by_stranger
        setup = Setup(
            command=command,
            timeout=scaled(space.project.timeout),
            sandbox=sandbox.to_json() if sandbox else None,
            round=f"{space.step.key}-{key}",
            inputs=await digest_for_any_host(space, command, copied) if is_warm else None,
            tools=list(TOOLS),
        )
    noted = travel_notes.Preparation(copied=tuple(copied), setup=setup and dict(setup))
    await asyncio.to_thread(space.worktree.travel_notes.prepared, noted)


async def _try_sandbox_of_pool(space: Workspace) -> None:
    """No agent is paid for work that could not then be checked."""
    if space.pool and space.is_confined:
        await space.shell.run("sandbox", NOTHING)


async def _run_setup(space: Workspace, key: str, command: str, pool: str | None) -> Finished:
    """The watch on the repository is the caller's affair."""
    await space.step.say("setup")
    shell = replace(space.shell.with_network(), passage=space.passage_to(pool))
    key, script = (f"{key}-on-pool", NOTHING) if pool else (key, command)
    finished = await shell.run(key, script, space.project.timeout)
    await watch_of(space).excuse_rewritten_hooks()
    await space.worktree.reclaim()
    await space.worktree.restore_tracked()
    return finished


async def _first_setup(space: Workspace, command: str, pool: str | None) -> None:
    await watch_for_setup(space)
    finished = await _run_setup(space, "setup", command, pool)
    if not finished.ok:
        logs = await asyncio.to_thread(keep_logs, space.step.home.gate_logs, {"setup": finished})
        where = f" (full output in {Path(logs[0]).parent})" if logs else ""
        said = keep_end(bounded_view(finished), 300)
        raise SetupFailed(f"The setup command {finished.how_it_ended}: {said}{where}")


async def set_up_again(space: Workspace, rebased: str, label: str) -> tuple[GateResult, ...]:
    """If the rebase brought a new dependency, say. A failure comes back as a red gate.

    This may run other agents' code, so the watch on the repository stays on.
    """
    command = space.project.setup_command
    arrived = await space.repository.changed_paths(space.commit, rebased) if command else []
    if not command or not any(map(reads_of(command), arrived)):
        return ()

    async def run() -> list[GateResult]:
        key, copied = f"setup-{label}", space.worktree.travel_notes.preparation.copied
        await _note_for_workers(space, key, command, copied, again=True)
        finished = await _run_setup(space, key, command, space.pool)
        if finished.ok and space.pool and await _is_needed_here(space):
            finished = await _run_setup(space, key, command, None)
        failure = GateResult(
            name="setup",
            command=command,
            passed=False,
            required=True,
            output=bounded_view(finished),
            exit_code=finished.exit.code or -1,
        )
        return [] if finished.ok else [failure]

    return tuple(await space.step.journal.once(f"setup-{label}", list[GateResult], run))


async def copy_local_files(project: Project, worktree: Worktree) -> list[str]:
    checkout = project.path
    copied: list[str] = []

    def copy() -> None:
        for source in (match for glob in project.copy_globs for match in checkout.glob(glob)):
            relative = source.relative_to(checkout)
            target = worktree.path / relative
            if ".git" in relative.parts or is_within(str(relative), copied):
                continue
            if str(relative) in tracked or not source.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy2(source, target)
            copied.append(str(relative))

    # Start from a clean slate: copying a symlink over its earlier copy fails.
    await worktree.git.write("clean", "-ffdxq")
    worktree.travel_notes.swept()
    if project.copy_globs:
        tracked = set(await worktree.git.read_list("ls-files", "-z"))
        await asyncio.to_thread(copy)
        await worktree.restore_tracked()  # A folder that was copied may hold tracked files.
    return copied


async def _untracked(space: Workspace, copied: list[str]) -> tuple[str, ...]:
    """A new folder counts whole, unless it only exists to hold a copied file."""
    listing = partial(space.worktree.git.read_list, "ls-files", "-z", "--others")
    found: list[str] = []
    for entry in await listing("--directory", "--no-empty-directory"):
        holds_a_copy = entry.endswith("/") and any(path.startswith(entry) for path in copied)
        found += await listing("--", f":(literal){entry}") if holds_a_copy else [entry.rstrip("/")]
    return tuple(found)
