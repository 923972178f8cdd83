"""For `foundry doctor`: whether the projects that need their forge can reach it."""

import asyncio
from collections.abc import Iterable

from engine.gateways.checks import Check
from engine.gateways.forges import ForgeError, NotSetUp, forge_for
from stores.settings.forges import ForgeKind
from stores.settings.registry import LandingMode, Project


async def forge_checks(projects: Iterable[Project]) -> list[Check]:
    needing = [(project, need) for project in projects if (need := _need(project))]
    return list(await asyncio.gather(*(_check(*each) for each in needing)))


def _need(project: Project) -> str | None:
    if project.landing is LandingMode.PR:
        return "to open pull requests"
    if project.actions.release and project.publishes and project.repo:
        return "to watch release pipelines"
    return None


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
    return Check(subject=subject, status="ok", detail=detail)
