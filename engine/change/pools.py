"""Refusing, before any spend, a change that its pools could not run."""

from engine.change.gate_file import trunk_gates
from engine.change.workspace import Workspace
from stores.errors import NotFound, Refused


async def require_pools(space: Workspace) -> None:
    run, hosts = space.run, space.step.store.hosts
    if not (space.pool or hosts.path.exists()):
        return
    gates = await trunk_gates(space.repository, run.base)
    for pool in sorted(filter(None, {space.pool, *map(space.pool_of, gates)})):
        try:
            hosts.current().get(pool)
        except NotFound as unknown:
            if names := [gate.name for gate in gates if gate.run_on == pool]:
                raise NotFound(f"The gate '{names[0]}' has a bad run_on. {unknown}") from None
            raise
        if await space.repository.git.read("ls-tree", run.base, "--", ".gitmodules"):
            raise Refused(
                f"{run.project.name} has submodules, which cannot be sent to pool '{pool}'."
                " Run it on this host."
            )
