"""The forge that a project names. Each is imported only when used, since httpx is slow to load."""

from pkgutil import resolve_name

from engine.gateways.forges.errors import NotSetUp
from engine.gateways.forges.forge import Forge
from stores.settings.forges import ForgeKind
from stores.settings.registry import Project
from stores.work.items import PullRequest

_CLASSES = {
    ForgeKind.GITHUB: "github.forge:GitHub",
    ForgeKind.GITEA: "gitea.forge:Gitea",
    ForgeKind.GITLAB: "gitlab.forge:GitLab",
}


def forge_for(project: Project) -> Forge:
    """It asks the forge nothing yet."""
    kind, edit = project.forge_kind, f"foundry registry edit {project.name}"
    if not project.repo:
        cause = f"{project.name} names no {kind.label} repository"
        raise NotSetUp(cause, f"Run `{edit} --repo OWNER/NAME`.")
    if kind is not ForgeKind.GITHUB and not project.forge_url:
        cause = f"{project.name} does not say where its {kind.label} is"
        raise NotSetUp(cause, f"Run `{edit} --forge-url https://HOST`.")
    forge: Forge = resolve_name(f"{__package__}.{_CLASSES[kind]}")(project)
    return forge


def forge_of(project: Project, pull_request: PullRequest) -> Forge:
    """It stays where it was opened, even if the project's `repo` is changed."""
    return forge_for(project.but(repo=pull_request.repo))
