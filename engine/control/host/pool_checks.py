"""What `foundry doctor` learns of each pool, by running a probe job on its workers."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from engine.gateways.agents import agent_for
from engine.gateways.checks import Check
from engine.gateways.git.commands import dotted
from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError, ClusterNotSetUp
from engine.gateways.nomad.probe import Findings, probe
from engine.gateways.nomad.records import Node
from engine.work.providers import provider_for
from stores.errors import FoundryError
from stores.settings.hosts import Pool
from stores.settings.registry import Project
from stores.store import Store

_OLDEST_PYTHON = (3, 11)
_MOST_PROBES = 16


async def pool_checks(store: Store, projects: Sequence[Project]) -> list[Check]:
    """One pool after another, since two may share workers that have room for one probe."""
    checks = []
    for name, pool in store.hosts.read().pools.items():
        programs = _agent_programs(store, [it for it in projects if it.pool == name])
        checks += [*_exposure(name, pool), *await _examine(name, pool, programs)]
    return checks


def _agent_programs(store: Store, projects: Sequence[Project]) -> list[str]:
    programs = set()
    for project in projects:
        with suppress(FoundryError):  # Reported with the providers.
            agents = store.agents.read()
            programs.add(agent_for(provider_for(project, agents), agents).program_name)
    return sorted(programs)


def _exposure(name: str, pool: Pool) -> Iterator[Check]:
    warning = partial(Check, subject=f"pool {name}", status="warning")
    if not pool.is_on_loopback and not pool.uses_tls:
        detail = "its token, your code and the agents' output cross the network unencrypted"
        yield warning(detail=detail, fix="Turn on TLS in Nomad, and use an https:// address.")
    if pool.token_file is None:
        detail = "it has no token. Without ACLs, whoever reaches Nomad can run anything on it"
        yield warning(detail=detail, fix="Turn on ACLs in Nomad, and name a token_file.")


async def _examine(name: str, pool: Pool, programs: Sequence[str]) -> list[Check]:
    subject = f"pool {name}"
    async with Nomad(pool) as nomad:
        try:
            nodes = await nomad.members()
            if not (ready := [it for it in nodes if it.takes_work]):
                raise ClusterError(await nomad.why_no_room() or "no worker is ready")
        except ClusterError as error:
            return [_problem(subject, error)]
        probed = ready[:_MOST_PROBES]
        checks = await asyncio.gather(*(_try(nomad, name, it, programs) for it in probed))
    detail = f"{len(ready)} of {len(nodes)} workers ready at {pool.address}"
    detail += f"; the first {len(probed)} were probed" * (len(probed) < len(ready))
    status = "ok" if len(ready) == len(nodes) else "warning"
    return [Check(subject=subject, status=status, detail=detail), *checks]


async def _try(nomad: Nomad, pool_name: str, node: Node, programs: Sequence[str]) -> Check:
    subject = f"{pool_name}/{node.name}"
    try:
        if reason := await nomad.why_no_room(node.id):
            fix = "Try again when it is idle. If it is, lower the pool's resources in hosts.json."
            return Check(subject=subject, status="warning", detail=f"not probed: {reason}", fix=fix)
        return _judged(subject, await probe(nomad, node.id, programs))
    except ClusterError as error:
        return _problem(subject, error)


def _judged(subject: str, found: Findings) -> Check:
    problem, python = partial(Check, subject=subject, status="problem"), dotted(found.python)
    if found.python < _OLDEST_PYTHON:
        fix = f"Install {dotted(_OLDEST_PYTHON)} or later, and name it in the pool's `python`."
        return problem(detail=f"Python {python} is too old", fix=fix)
    if missing := [*["git"] * (found.git is None), *found.missing]:
        fix = "Install what is missing there, on the PATH of its Nomad agent."
        return problem(detail=f"it lacks {', '.join(missing)}", fix=fix)
    if found.folder_fault:
        fix = "Name a folder that it may write in the pool's `directory`."
        return problem(detail=found.folder_fault, fix=fix)
    detail = f"a probe ran, with Python {python} and git {found.git}"
    if found.is_root:
        fix = "Run its Nomad agent as a user of its own."
        return Check(subject=subject, status="warning", detail=f"{detail}, as root", fix=fix)
    return Check(subject=subject, status="ok", detail=detail)


def _problem(subject: str, error: ClusterError) -> Check:
    if isinstance(error, ClusterNotSetUp):
        return Check(subject=subject, status="problem", detail=error.cause, fix=error.fix)
    return Check(subject=subject, status="problem", detail=str(error))
