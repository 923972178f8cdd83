"""Working out a project's forge from the remote that its trunk follows."""

import os
import shlex

from engine.gateways.checks import Check
from engine.gateways.forges.remotes import HostedAt, hosted_at, kind_of
from engine.gateways.git import Repository, addresses, origin
from stores.errors import FoundryError, InvalidInput
from stores.home import Home
from stores.record import Json
from stores.settings.forges import ForgeKind
from stores.settings.registry import Project

_GITHUB_COM = "github.com"


async def recommended_forge(home: Home, project: Project) -> Json:
    """The keys for `setup` to write. A `repo` that the owner chose may be on another forge."""
    repository = await Repository.of(home, project)
    hosted = await _hosted(repository)
    if (
        project.forge
        or project.forge_url
        or not hosted
        or not await _repo_follows(repository, project, hosted)
    ):
        return {}
    kind = await kind_of(hosted)
    if kind is None:
        return {}
    return {"forge": kind.value} | await _keys(repository, project.but(forge=kind), hosted)


async def implied_forge(home: Home, project: Project) -> Json:
    """What the remote adds, when the owner has given only one of `forge` and `forge_url`."""
    if not (project.forge or project.forge_url):
        return {}
    kind = project.forge or await kind_of(HostedAt(str(project.forge_url), project.repo or "a/b"))
    if kind is None:
        raise InvalidInput(f"{project.forge_url} does not say which forge it is. Give --forge too.")
    repository = await Repository.of(home, project)
    hosted = await _hosted(repository)
    found = await _keys(repository, project.but(forge=kind), hosted) if hosted else {}
    if kind is not ForgeKind.GITHUB and not (project.forge_url or found.get("forge_url")):
        raise InvalidInput(f"The remote does not say where that {kind.label} is. Give --forge-url.")
    return found | {"forge": kind}


async def forge_of_remote(home: Home, before: Project, after: Project) -> Json:
    """A forge that was the old remote's follows the new one. One that the owner chose stays."""
    old = await _hosted(await Repository.of(home, before.but(path=after.path)))
    if not (old and before.forge) or old.host not in (before.forge_url or _GITHUB_COM):
        return {}
    repository = await Repository.of(home, after)
    follows = await _repo_follows(repository.following(before.remote_name), before, old)
    blank = after.but(forge=None, forge_url=None, repo="")
    found = await recommended_forge(home, blank) if follows else {}
    return {"forge_url": ""} | found if found else {}


async def mistaken_forge(home: Home, project: Project) -> Check | None:
    if project.forge or project.forge_url or "GH_HOST" in os.environ:
        return None
    try:
        repository = await Repository.of(home, project)
    except FoundryError:  # Its health says so.
        return None
    hosted = await _hosted(repository)
    if not hosted or hosted.host == _GITHUB_COM or project.repo != await origin.slug(repository):
        return None
    if not (hosted.kind_by_name or project.needs_forge_for):  # It may be on no forge at all.
        return None
    kind = hosted.kind_by_name or "|".join(ForgeKind)
    taken = "without `forge` its repository is looked for on github.com"
    return Check(
        subject=f"{project.name} forge",
        status="warning",
        detail=f"{repository.remote} is on {hosted.host}, but {taken}",
        fix=f"Run `foundry registry edit {shlex.quote(project.name)} --forge {kind}`.",
    )


async def _hosted(repository: Repository) -> HostedAt | None:
    """As it is written, and otherwise as git rewrites it."""
    url = await repository.git.read_or_none("config", "--get", f"remote.{repository.remote}.url")
    written = await hosted_at(url or "")
    if written and "." in written.host:
        return written
    return await hosted_at(await addresses.for_fetching(repository) or "")


async def _repo_follows(repository: Repository, project: Project, hosted: HostedAt) -> bool:
    return project.repo in ("", hosted.path, await origin.slug(repository))


async def _keys(repository: Repository, project: Project, hosted: HostedAt) -> Json:
    """Only those that differ from what the project has."""
    found, keys = hosted.on(project.forge_kind, project.forge_url), {}
    if not project.forge_url and found.host != _GITHUB_COM:
        keys["forge_url"] = found.site
    if project.repo != found.path and await _repo_follows(repository, project, hosted):
        keys["repo"] = found.path
    return keys
