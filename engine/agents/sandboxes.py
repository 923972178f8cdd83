"""The sandbox for whatever a step runs."""

from pathlib import Path

from engine.core import StepContext
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.git import Repository


def bare_sandbox(step: StepContext, directory: Path, repository: Repository | None) -> Sandbox:
    """With its item's temp folder and its repository's history, and nothing of the owner's."""
    registry, resources = step.store.registry.current(), step.resources()
    return Sandbox.around(directory, step.home, registry, step.folder / "sandbox").but(
        git_dir=repository.git_dir if repository else None,
        temp=resources.temp if resources else None,
    )
