"""Checking this host, without spending anything."""

import asyncio
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from engine.control.activity.spend import Grouping, spend
from engine.control.host import alerts, rust_home
from engine.control.host.engines import engine_status, is_stalled
from engine.control.host.forges import forge_checks
from engine.control.host.providers import current_outages
from engine.control.projects.health import health_of, sandbox_of
from engine.gateways import disk
from engine.gateways.agents import Agent, agent_for
from engine.gateways.checks import Check
from engine.gateways.environment import child_environment, gate_timeout_scale
from engine.gateways.git.commands import dotted, require_supported_git
from engine.gateways.processes import Command, passing_processes
from engine.work.conditions import Conditions
from engine.work.providers import default_provider, provider_for
from stores import times
from stores.disk.files import last_text
from stores.errors import DatabaseLost, FoundryError, SettingsError
from stores.settings.agents import Agents, tier_named
from stores.settings.registry import Project
from stores.store import Store
from stores.text import counted
from stores.work.outages import Outage

__all__ = ["Check", "examine", "prerequisites"]

_GIT_FOR_EVERY_PROOF = (2, 38)


async def examine(store: Store) -> list[Check]:
    checks = [await asyncio.to_thread(_git), await _database(store), *_settings(store)]
    checks.append(await _processes())
    projects: tuple[Project, ...] = ()
    with suppress(SettingsError):
        projects = store.registry.read().projects
    checks += [_disk(store, projects), *await asyncio.to_thread(_logout)]
    with suppress(SettingsError):
        checks += await asyncio.to_thread(_providers, store, projects)
    if checks[1].status != "problem":
        checks += map(_outage, await current_outages(store))
        checks += await _uncounted(store)
        checks += await alerts.checks(store)
        if suggestion := await rust_home.suggestion(store):
            checks.append(Check(subject="import", status="warning", detail=suggestion))
        for project in projects:
            health = await health_of(store, project)
            ready = f"{counted(len(health.gates), 'gate')} on {project.branch}"
            if project.pool:
                ready += f", run on pool {project.pool}"
            elif project.confines_gates:
                ready += f", confined by {sandbox_of(store, project).confinement.name}"
            checks += health.concerns or [Check(subject=project.name, status="ok", detail=ready)]
    checks += await forge_checks(store, projects)
    if store.hosts.path.exists() and not store.hosts.problem():
        from engine.control.host.pool_checks import pool_checks  # Slow to import.

        checks += await pool_checks(store, projects)
    if not projects and not store.registry.problem():
        fix = "Run `foundry setup` in a repository."
        checks.append(
            Check(subject="projects", status="warning", detail="none registered", fix=fix)
        )
    return checks


@dataclass(frozen=True)
class Prerequisites:
    host: list[Check]
    agent: list[Check]


async def prerequisites(store: Store, project: Project) -> Prerequisites:
    """What one project's work needs. Of the host, only git and any fault are worth a line."""
    others = [*_settings(store), await _processes(), _disk(store, (project,))]
    host = [await asyncio.to_thread(_git), *(it for it in others if it.status == "problem")]
    agent = await asyncio.to_thread(_providers, store, (project,))
    provider = provider_for(project, store.agents.read())
    agent += [_outage(it) for it in await current_outages(store) if it.provider == provider]
    return Prerequisites(host, agent)


def _git() -> Check:
    fix = f"Install git {dotted(_GIT_FOR_EVERY_PROOF)} or later."
    try:
        version = require_supported_git()
    except FoundryError as error:
        return Check(subject="git", status="problem", detail=str(error), fix=fix)
    said = f"git version {dotted(version)}"
    if version < _GIT_FOR_EVERY_PROOF:
        detail = f"{said} cannot recognise preserved work that was squashed onto trunk"
        return Check(subject="git", status="warning", detail=detail, fix=fix)
    return Check(subject="git", status="ok", detail=said)


async def _processes() -> Check:
    """Starts one just as an agent or a gate is started."""
    python = f"Python {platform.python_version()} ({sys.executable})"
    trial = Command(
        argv=["/bin/sh", "-c", "echo ready"], cwd=Path("/"), env=child_environment(), timeout=30
    )
    try:
        async with passing_processes() as processes:
            finished = await processes.run("trial", trial)
            if finished.ok and last_text(finished.stdout, 100) == "ready\n":
                return Check(subject="processes", status="ok", detail=f"they start on {python}")
            fault = f"a trial {finished.how_it_ended} {last_text(finished.stderr, 400)}".strip()
    except (FoundryError, OSError) as error:
        fault = str(error)
    detail = f"no agent or gate can run on {python}: {fault}"
    fix = "Mend the cause, or install Foundry on another Python."
    return Check(subject="processes", status="problem", detail=detail, fix=fix)


async def _database(store: Store) -> Check:
    try:
        await store.db.verify()
        stalled = await is_stalled(store)
    except DatabaseLost as error:
        return Check(subject="database", status="problem", detail=str(error))
    except FoundryError as error:
        return Check(subject="engine", status="problem", detail=str(error))
    if stalled:
        detail, fix = "work is waiting and none is running", "Run `foundry` or `foundry headless`."
        return Check(subject="engine", status="warning", detail=detail, fix=fix)
    info = engine_status(store)
    detail = f"running ({info.role}, pid {info.pid})" if info else "starts when there is work"
    return Check(subject="engine", status="ok", detail=f"{detail}; home {store.home.root}")


def _settings(store: Store) -> list[Check]:
    fix = "Mend the file. Until then a running engine keeps its last good value."
    if Conditions.of(store).unreadable:
        fix = "Mend the file. No agent starts until then."
    checks = [
        Check(subject="settings", status="problem", detail=problem, fix=fix)
        for problem in store.settings_problems()
    ]
    try:
        gate_timeout_scale()
    except FoundryError as error:
        checks.append(Check(subject="settings", status="problem", detail=str(error)))
    for file in store.settings:
        if not file.problem() and (unknown := file.read().unknown_keys()):
            detail = f"{file.path} has keys that Foundry keeps and ignores: {', '.join(unknown)}"
            fix = "Check their spelling."
            checks.append(Check(subject="settings", status="warning", detail=detail, fix=fix))
    if store.home.root.exists() and store.home.root.stat().st_mode & 0o077:
        detail, fix = "other users can enter the home", f"Run `chmod 700 {store.home.root}`."
        checks.append(Check(subject="settings", status="warning", detail=detail, fix=fix))
    return checks or [Check(subject="settings", status="ok", detail="every file is readable")]


def _disk(store: Store, projects: tuple[Project, ...]) -> Check:
    try:
        shortage = disk.shortage(
            [store.home.root, store.home.worktrees, *(p.path for p in projects)]
        )
    except FoundryError as error:
        return Check(subject="disk", status="problem", detail=str(error))
    if shortage:
        fix = "Free some space, try `foundry gc`, or lower FOUNDRY_MIN_FREE_DISK_GB."
        return Check(subject="disk", status="problem", detail=shortage, fix=fix)
    return Check(subject="disk", status="ok", detail="enough room to start work")


def _logout() -> list[Check]:
    if sys.platform != "linux" or not shutil.which("busctl"):
        return []
    service = "org.freedesktop.login1"
    manager = (service, "/org/freedesktop/login1", f"{service}.Manager")
    if _output("busctl", "get-property", *manager, "KillUserProcesses") != "b true":
        return []
    fix = "Run the engine as a service: see `foundry service install`."
    detail = "systemd ends your processes when you log out, agents included"
    return [Check(subject="logout", status="warning", detail=detail, fix=fix)]


def _providers(store: Store, projects: tuple[Project, ...]) -> list[Check]:
    agents, checks = store.agents.read(), []
    here = [it for it in projects if not it.pool]  # A pool's probe looks for the others.
    used = {provider_for(it, agents) for it in here} if projects else {default_provider()}
    stronger = {it for it in map(agents.repair_with, used) if it and not tier_named(it)}
    for name in sorted(used | stronger):
        try:
            agent = agent_for(name, agents)
            checks += [*agent.checks(), *_prices(store, agent)]
            checks += _last_repair(agent, agents) if name in used else []
        except FoundryError as error:
            checks.append(Check(subject=name, status="problem", detail=str(error)))
    return checks


def _last_repair(agent: Agent, agents: Agents) -> list[Check]:
    if (stronger := agent.settings.repair_with) is None:
        return []
    subject, detail = f"{agent.name} repairs", f"the last one goes to {stronger}"
    if tier := tier_named(stronger):
        if model := agent.settings.models.get(tier):
            return [Check(subject=subject, status="ok", detail=f"{detail}, which is {model}")]
        fix = f"Name one in providers.{agent.name}.models.{tier} in agents.json."
        detail += ", which has no model"
        return [Check(subject=subject, status="warning", detail=detail, fix=fix)]
    if not agent_for(stronger, agents).confined:
        detail += ", except in a campaign, since it is not confined"
    return [Check(subject=subject, status="ok", detail=detail)]


def _prices(store: Store, agent: Agent) -> list[Check]:
    """codex reports tokens and no dollars, so the caps depend on the price book."""
    rates, models = store.rates.read(), agent.settings.models.values()
    unpriced = sorted({model for model in models if not rates.rate_for(model, times.today())})
    if agent.stream != "codex" or not unpriced:
        return []
    have = "has" if len(unpriced) == 1 else "have"
    detail = (
        f"{', '.join(unpriced)} {have} no price, so spend and caps use an estimate:"
        " its tokens at the provider's dearest rate"
    )
    fix = f"Add it to {store.rates.path}."
    return [Check(subject=agent.name, status="warning", detail=detail, fix=fix)]


async def _uncounted(store: Store) -> list[Check]:
    lately = await spend(store, times.now() - timedelta(days=1), Grouping.PROVIDER)
    fix = 'Have it write JSON such as {"cost_usd": 0.25} to FOUNDRY_USAGE_FILE.'
    return [
        Check(subject=each.key, status="warning", detail=f"no cap counts a run: {fault}", fix=fix)
        for each in lately.groups
        for fault in each.usage_faults[:1]
    ]


def _outage(outage: Outage) -> Check:
    fix = f"Mend the cause, then run `foundry pacing resume --provider {outage.provider}`."
    if outage.until:
        return Check(subject=outage.provider, status="warning", detail=outage.reason)
    return Check(subject=outage.provider, status="problem", detail=outage.reason, fix=fix)


def _output(*argv: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(argv, capture_output=True, text=True, timeout=10).stdout.strip()
    return None
