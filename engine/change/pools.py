"""Refusing, before any spend, a change that its pools could not run."""

from engine.change.gates import trunk_gates
from engine.change.workspace import Workspace
from stores.errors import Refused


async def require_pools(space: Workspace) -> None:
    run, hosts = space.run, space.step.store.hosts
    if not (space.pool or hosts.path.exists()):
        return
    gates = await trunk_gates(space.repository, run.base)
    for pool in sorted(filter(None, {space.pool, *map(space.pool_of, gates)})):
        hosts.current().get(pool)
        if await space.repository.git.read("ls-tree", run.base, "--", ".gitmodules"):
            raise Refused(
                f"{run.project.name} has submodules, which cannot be sent to pool '{pool}'."
                " Run it on this host."
            )
