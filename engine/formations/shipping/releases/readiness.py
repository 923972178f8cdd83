"""What a project must have before an agent is paid to prepare its release."""

from engine.change.landing.own_commits import may_publish
from engine.change.landing.trunk import Trunk
from stores.errors import Refused
from stores.settings.registry import Project
from stores.store import Store

INSTRUCTIONS = "AGENTS.md"


def require_permission(project: Project) -> None:
    if not project.actions.release:
        raise Refused(
            f"{project.name} does not have the release action."
            f" Allow it with `foundry registry edit {project.name} --release true`."
        )


async def require_ready(store: Store, project: Project, trunk: Trunk, base: str) -> None:
    if not await trunk.repository.file_at(base, INSTRUCTIONS):
        raise Refused(
            f"{project.branch} has no {INSTRUCTIONS}."
            " Commit one that says how this project is released."
        )
    if (
        project.publishes
        and trunk.has_origin
        and not await may_publish(store, project.name, trunk, base)
    ):
        raise Refused(
            f"{project.branch} has unpushed commits of yours, which a release would publish."
            " Push them first."
        )
