"""The sandbox for whatever a step runs."""

import asyncio
from pathlib import Path

from engine.core import StepContext
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.git import Repository
from stores.settings.registry import Project


def bare_sandbox(step: StepContext, directory: Path, repository: Repository | None) -> Sandbox:
    """With its item's temp folder and its repository's history, and nothing of the owner's."""
    registry, resources = step.store.registry.current(), step.resources()
    return Sandbox.around(directory, step.home, registry, step.folder / "sandbox").but(
        git_dir=repository.git_dir if repository else None,
        temp=resources.temp if resources else None,
    )


async def require_for_gates(step: StepContext, project: Project | None) -> None:
    """No agent is paid for work that could not then be checked."""
    if project and project.confines_gates:
        sandbox = bare_sandbox(step, step.folder, None).as_allowed_in(project, step.home)
        await asyncio.to_thread(sandbox.require)


async def agent_sandbox(bare: Sandbox, step: StepContext, project: Project | None) -> Sandbox:
    """On this host even if the gates have an image, since its program is here."""
    tooled = bare.as_allowed_in(project, step.home, stranger=True) if project else bare
    sandbox = tooled.but(cache=step.home.agent_cache, image=None)
    await asyncio.to_thread(sandbox.require)
    return sandbox
