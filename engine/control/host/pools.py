"""The pools in hosts.json: what Foundry has sent to each, and what its Nomad says of it."""

import asyncio
from collections import Counter
from typing import Literal

from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError
from engine.gateways.nomad.records import Node
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.record import Record
from stores.settings.hosts import Pool
from stores.store import Store
from stores.work import items
from stores.work.items import ItemFilter, Section, State

_PATIENCE_SECONDS = 10


class Worker(Record):
    id: str
    name: str
    status: str
    """Nomad's word for it, or `ineligible` if it is up and is given no new jobs."""
    system: str
    jobs: int
    """Foundry's, from any pool or home."""


class Load(Record):
    running: int
    capacity: int
    waiting: int
    projects: tuple[str, ...]


class PoolView(Load):
    name: str
    address: str
    state: Literal["ready", "no_room", "unavailable"]
    reason: str | None = None
    workers: tuple[Worker, ...] = ()


class HostsView(Record):
    local: Load
    pools: tuple[PoolView, ...]


async def survey(store: Store) -> HostsView:
    """Raises for a broken hosts.json, and never for a cluster's fault."""
    pools, conditions = store.hosts.read().pools, Conditions.of(store)
    capacities = {None: conditions.pacing.max_running} | {n: it.capacity for n, it in pools.items()}

    def read(tx: Tx) -> dict[str | None, Load]:
        situation = conditions.situation(items.occupying(tx))
        queued = items.in_section(tx, Section.QUEUED, ItemFilter(states=(State.QUEUED,)))
        running = Counter(it.pool for it in situation.occupying if it.holds_slot)
        waiting = Counter(map(situation.pool_of, queued))
        return {
            name: Load(
                running=running[name],
                capacity=capacity,
                waiting=waiting[name],
                projects=tuple(it.name for it in conditions.registry.projects if it.pool == name),
            )
            for name, capacity in capacities.items()
        }

    loads = await store.db.read(read)
    views = await asyncio.gather(*(_view(name, it, loads[name]) for name, it in pools.items()))
    return HostsView(local=loads[None], pools=tuple(views))


async def _view(name: str, pool: Pool, load: Load) -> PoolView:
    view = PoolView(name=name, address=pool.address, state="unavailable", **dict(load))
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS), Nomad(pool) as nomad:
            reason, nodes = await nomad.why_no_room(), await nomad.members()
            jobs = Counter(it.node_id for it in await nomad.live_allocations())
    except TimeoutError:
        return view.but(reason=f"{pool.address} did not answer in {_PATIENCE_SECONDS} seconds")
    except ClusterError as error:
        return view.but(reason=str(error))
    workers = tuple(_worker(node, jobs[node.id]) for node in nodes)
    return view.but(state="no_room" if reason else "ready", reason=reason, workers=workers)


def _worker(node: Node, jobs: int) -> Worker:
    status = "ineligible" if node.status == "ready" and not node.takes_work else node.status
    system = node.attributes.get("os.name", "")
    return Worker(id=node.id, name=node.name, status=status, system=system, jobs=jobs)
