"""Whether a project is ready for unattended work. Looks only at what is on this machine."""

import asyncio
import shlex
from dataclasses import dataclass
from typing import Literal

from engine.change.charter import GUIDANCE, charter_sources
from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.change.guards.hazards import changes_in
from engine.change.landing.own_commits import owners_unpushed
from engine.change.landing.trunk import Trunk, how_to_follow
from engine.gateways.agents.instructions import role_instructions
from engine.gateways.checks import Check
from engine.gateways.confinement.layout import Unconfinable
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.git import Repository
from engine.gateways.git.watch import alarm_of
from engine.work.conditions import Conditions
from engine.work.providers import role_of
from stores.errors import FoundryError
from stores.settings.gates import GATES_FILE, Gate
from stores.settings.hosts import pool_among
from stores.settings.registry import Project
from stores.store import Store
from stores.text import counted
from stores.work import items
from stores.work.items import ItemFilter, Section

__all__ = ["Check", "Health", "health_of"]


@dataclass
class Health:
    project: Project
    open_items: int
    live_items: int
    checked_out: str | None = None
    """The branch that the owner's checkout is on."""
    gates: tuple[Gate, ...] = ()
    unpushed: int | None = None
    """None without an origin."""
    concerns: tuple[Check, ...] = ()
    charter: tuple[str, ...] = ()
    """The files that serve as one."""
    lacks_gates: Check | None = None
    """That one of the concerns."""

    def _note(
        self, status: Literal["warning", "problem"], detail: str, fix: str | None = None
    ) -> None:
        self.concerns += (Check(subject=self.project.name, status=status, detail=detail, fix=fix),)


async def health_of(store: Store, project: Project) -> Health:
    only = ItemFilter(project=project.name, pieces=True)
    unsettled = (Section.OPEN, Section.RUNNING, Section.QUEUED)
    open_, *live = await store.db.read(lambda tx: [items.count(tx, s, only) for s in unsettled])
    health = Health(project, open_, sum(live))
    try:
        await _examine(store, health)
    except FoundryError as error:
        name = shlex.quote(project.name)
        moved = f"If it has moved, run `foundry registry edit {name} --path PATH`."
        health._note("problem", str(error), None if project.path.is_dir() else moved)
    return health


async def _examine(store: Store, health: Health) -> None:
    project = health.project
    repository = await Repository.of(store.home, project)
    if alarm := await alarm_of(repository):
        health._note(
            "problem",
            f"no work starts, because while {alarm.worktree.name[:11]} ran, {changes_in(alarm)}",
            f"Undo that, or allow it with `foundry registry trust {shlex.quote(project.name)}`.",
        )
    health.checked_out = (await repository.checkouts()).get(project.path.resolve())
    trunk = await Trunk.of(repository, project, fetch=False)
    health.unpushed = await trunk.unpushed()
    base = await trunk.newest()
    health.gates = await trunk_gates(repository, base)
    health.charter = await charter_sources(repository, base)
    if not health.charter:
        health._note("problem", "tasks will not start without a charter", GUIDANCE)
    if not any(gate.required for gate in health.gates):
        uncommitted = not health.gates and gates_on_disk(project.path)
        publish = " and push" if trunk.origin_leads else ""
        health._note(
            "warning",
            f"{project.branch} has no required gate, so every task will wait for you to land it",
            f"Commit{publish} {GATES_FILE}."
            if uncommitted
            else f"Run `foundry gates --init {project.name}`.",
        )
        health.lacks_gates = health.concerns[-1]
    role = role_of(project, agents := store.agents.current())
    if role and not role_instructions(project.path, role):
        health._note(
            "warning",
            f"its agent '{role}' is neither a provider nor a Claude agent file,"
            " so the default provider does its work",
            f"Give `foundry registry edit {project.name} --agent` one of:"
            f" {', '.join(agents.names())}. A program of your own becomes a provider"
            f" when it is listed in {store.agents.path}.",
        )
    _examine_pools(store, health)
    await _examine_remote(store, health, trunk)
    await _examine_sandbox(store, health)


def _examine_pools(store: Store, health: Health) -> None:
    known = Conditions.of(store).hosts.pools
    named = {f"its gate '{gate.name}'": pool_among(gate.run_on) for gate in health.gates}
    for what, pool in ({"it": health.project.pool} | named).items():
        if pool and pool not in known:
            detail = f"{what} runs on '{pool}', which is not a pool in hosts.json"
            health._note("problem", detail, "Describe that pool, or correct `run_on`.")


def sandbox_of(store: Store, project: Project) -> Sandbox:
    """To be asked about, since it has no worktree to run anything in."""
    nowhere = store.home.steps / "none"
    bare = Sandbox.around(nowhere, store.home, store.registry.current(), nowhere)
    return bare.as_allowed_in(project, store.home)


async def _examine_sandbox(store: Store, health: Health) -> None:
    project = health.project
    if not project.confines_gates or project.pool:
        return
    edit = f"foundry registry edit {shlex.quote(project.name)}"
    try:
        await asyncio.to_thread(sandbox_of(store, project).require)
    except Unconfinable as error:
        fix = f"No work starts until then, or until you run `{edit} --gate-sandbox false`."
        health._note("problem", str(error), fix)
    absent = [str(it) for it in (*project.gate_read, *project.gate_write) if not it.exists()]
    if absent:
        detail = f"its gates are allowed {', '.join(absent)}, which is not there"
        health._note("warning", detail, f"Make that, or correct it with `{edit}`.")


async def _examine_remote(store: Store, health: Health, trunk: Trunk) -> None:
    project = health.project
    if not trunk.has_origin:
        follow = how_to_follow(project, trunk.remotes) if trunk.remotes else None
        if trunk.origin_leads:
            detail = "it lands by pull request, and there is no origin"
            health._note("problem", detail, follow or "Add one.")
        elif project.actions.push:
            detail = "push is on, and there is no origin"
            health._note("warning", detail, follow or "Add one, or switch push off.")
        elif follow:
            health._note("warning", "there is no origin, so nothing is fetched", follow)
    elif project.actions.push and health.unpushed and trunk.local and not trunk.origin_leads:
        theirs = await owners_unpushed(store, project.name, trunk, trunk.local)
        if theirs:
            detail = f"{counted(len(theirs), 'unpushed commit')} will keep landings local"
            health._note("warning", detail, "Push them yourself.")
