"""What every control that queues work shares."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime

from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.change.landing.trunk import Trunk
from engine.change.requests import AgentRunRequested
from engine.control.host.engines import engine_status
from engine.control.owner import caller, operator, operator_origin, require_owner
from engine.core.recording import record, root_envelope
from engine.formations.hooks import WORK_HOOKS
from engine.gateways.agents import Agent, agent_for
from engine.gateways.forges import forge_for
from engine.gateways.git import Repository
from engine.gateways.git.commands import require_supported_git
from engine.work import admission
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.providers import provider_for
from stores.database import Tx
from stores.events import Envelope, Payload, Throttle
from stores.settings.hosts import pool_among
from stores.settings.registry import LandingMode, Project
from stores.store import Store
from stores.work import items
from stores.work.items import WorkItem
from stores.work.source import Source


@dataclass(frozen=True)
class Scheduling:
    after: tuple[str, ...] = ()
    not_before: datetime | None = None
    run_on: str | None = None
    """A pool, or `local`, in place of the project's."""


AT_ONCE = Scheduling()


def envelope_for(
    project: str, source: Source | None, throttle: Throttle = Throttle.FULL
) -> Envelope:
    return root_envelope(project, source, throttle, caller().traceparent)


def origin_of(command: str, note: str | None = None) -> str:
    return f"foundry {command} ({operator_origin(note)})"


def enqueue(
    tx: Tx,
    store: Store,
    project: str,
    request: Payload,
    ticket: Ticket,
    scheduling: Scheduling = AT_ONCE,
    source: Source | None = None,
    throttle: Throttle = Throttle.FULL,
) -> WorkItem:
    depends_on = tuple(dict.fromkeys(items.get(tx, id_).id for id_ in scheduling.after))
    ticket = replace(
        ticket, depends_on=depends_on, not_before=scheduling.not_before, run_on=scheduling.run_on
    )
    root = record(tx, request, envelope_for(project, source or operator(), throttle))
    return admission.admit(tx, root, ticket, Conditions.of(store), WORK_HOOKS)


async def require_workable(store: Store, project: Project) -> None:
    """Catch now, while the owner is there to see it, what would otherwise fail in the night."""
    await asyncio.to_thread(require_supported_git)
    repository = await Repository.reopen(store.home, project.path, project.remote_name)
    if project.landing is LandingMode.PR:
        require_forge(store, project)
    trunk = await Trunk.of(repository, project, fetch=False)
    if not await trunk_gates(repository, await trunk.likely_base()):
        gates_on_disk(project.path)


def require_pool(store: Store, project: Project, run_on: str | None = None) -> str | None:
    """Where the work would run. None is this host."""
    if pool := pool_among(run_on, project.run_on):
        store.hosts.read().get(pool)
    return pool


def require_agent(
    store: Store, project: Project, asked: str | None, run_on: str | None = None
) -> Agent:
    """It is the engine that will run the agent, so look where the engine would."""
    agents, engine = store.agents.read(), engine_status(store)
    provider = provider_for(project, agents, asked, engine.default_provider if engine else None)
    agent = agent_for(provider, agents)
    agents.servers_named(project.mcp_servers)
    pool = require_pool(store, project, run_on)
    agent.require_usable(pool, engine.search_path if engine else None)
    return agent


async def submit_agent_run(
    store: Store, name: str, request: AgentRunRequested, ticket: Ticket, throttle: Throttle
) -> WorkItem:
    await require_owner(store)
    project = store.registry.read().get(name)
    require_agent(store, project, request.agent_provider)
    await require_workable(store, project)
    return await store.db.transaction(
        lambda tx: enqueue(tx, store, name, request, ticket, throttle=throttle)
    )


async def submit_request(
    store: Store, name: str, request: AgentRunRequested, command: str, throttle: Throttle
) -> WorkItem:
    ticket = replace(request.ticket(), origin=origin_of(command))
    return await submit_agent_run(store, name, request, ticket, throttle)


def require_forge(store: Store, project: Project) -> None:
    """Without the network, so that submitting stays instant. `doctor` tries the login."""
    engine = engine_status(store)
    forge_for(project).require_installed(engine.search_path if engine else None)
