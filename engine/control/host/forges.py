"""For `foundry doctor`: whether the projects that need their forge can reach it."""

import asyncio
from collections.abc import Iterable

from engine.control.projects.forge_detection import mistaken_forge
from engine.gateways.checks import Check
from engine.gateways.forges import ForgeError, NotSetUp, forge_for
from stores.settings.forges import ForgeKind
from stores.settings.registry import Project
from stores.store import Store


async def forge_checks(store: Store, projects: Iterable[Project]) -> list[Check]:
    return list(filter(None, await asyncio.gather(*(_examine(store, it) for it in projects))))


async def _examine(store: Store, project: Project) -> Check | None:
    if mistaken := await mistaken_forge(store.home, project):
        return mistaken
    return await _check(project, need) if (need := project.needs_forge_for) else None


async def _check(project: Project, need: str) -> Check:
    kind = project.forge_kind
    subject, means = f"{project.name} {kind.label}", "gh" if kind is ForgeKind.GITHUB else "a token"
    try:
        permission = await forge_for(project).permission()
    except NotSetUp as error:
        detail = f"it needs {means} {need}, and {error.cause}"
        return Check(subject=subject, status="problem", detail=detail, fix=error.fix)
    except ForgeError as error:
        return Check(subject=subject, status="warning", detail=str(error))
    holder = "gh" if kind is ForgeKind.GITHUB else project.token_variable
    detail = f"{holder} has {permission.lower()} access to {project.repo}"
    if permission.lower() in ("read", "triage"):
        fix = f"Foundry needs write access {need}."
        return Check(subject=subject, status="warning", detail=detail, fix=fix)
    return Check(subject=subject, status="ok", detail=detail)
