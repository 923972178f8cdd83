"""Finding out, for `foundry doctor`, whether the projects that need GitHub can reach it."""

import asyncio
from collections.abc import Iterable

from engine.gateways.checks import Check
from engine.gateways.github import GitHub, GitHubError, NotSetUp
from stores.settings.registry import LandingMode, Project


async def github_checks(projects: Iterable[Project]) -> list[Check]:
    needing = [(project, need) for project in projects if (need := _need(project))]
    return list(await asyncio.gather(*(_check(*each) for each in needing)))


def _need(project: Project) -> str | None:
    if project.landing is LandingMode.PR:
        return "to open pull requests"
    if project.actions.release and project.publishes and project.repo:
        return "to watch release pipelines"
    return None


async def _check(project: Project, need: str) -> Check:
    subject = f"{project.name} GitHub"
    try:
        permission = await GitHub(project).permission()
    except NotSetUp as error:
        detail = f"it needs gh {need}, and {error.cause}"
        return Check(subject=subject, status="problem", detail=detail, fix=error.fix)
    except GitHubError as error:
        return Check(subject=subject, status="warning", detail=str(error))
    detail = f"gh has {permission.lower()} access to {project.repo}"
    return Check(subject=subject, status="ok", detail=detail)
