"""From a repository to a project that is ready for tasks.

Each step looks before it acts, and writes only what the owner agrees to. So a second run changes
nothing, and one that was interrupted is simply run again.
"""

import shlex
from dataclasses import dataclass

from engine.control.host.doctor import prerequisites
from engine.control.owner import require_owner
from engine.control.projects import registry
from engine.control.projects.detection import checkout_holding, detect_remote, detect_warm
from engine.control.projects.forge_detection import recommended_forge
from engine.control.projects.health import health_of
from engine.control.projects.registry import ProjectFields
from engine.control.projects.setup_dialogue import Dialogue, Offer
from engine.control.projects.setup_gates import GateSetup
from engine.control.projects.setup_schedule import settle_schedule
from engine.control.work import pacing
from engine.gateways.checks import Check
from engine.gateways.git import Repository
from stores.errors import InvalidInput
from stores.record import Json, Record
from stores.settings.registry import DEFAULT_REMOTE, Project
from stores.store import Store
from stores.work.runs import GateResult

__all__ = ["RECOMMENDED", "Check", "Dialogue", "Offer", "Plan", "Report", "plan", "set_up"]

RECOMMENDED = {
    "repairs": 2,
    "parallel": 3,
    "questions": True,
    "notice_repeats": 3,
    "all_manifests": True,
}
_MEANINGS = {
    "repairs": "times that a failed change goes back to its agent before it needs you",
    "parallel": "changes that may be worked on at once",
    "questions": "agents may ask you while they work, instead of guessing",
    "notice_repeats": "times that a command fails alike before its agent is told, at no cost",
    "all_manifests": "updates and fixes cover every manifest that Foundry reads",
    "warm": "ignored folders that a later worktree may reuse",
    "remote": "the remote that trunk follows",
    "forge": "the kind of forge that has its issues and pull requests",
    "forge_url": "where that forge is",
    "repo": "its name on that forge",
}


@dataclass(frozen=True)
class Plan:
    project: Project
    """Its entry, as it will be."""
    is_new: bool
    fields: ProjectFields
    """What is to be written: the owner's word, and then the recommendations."""
    recommended: Json


class Report(Record):
    ready: bool
    registered: bool
    project: Project
    written: Json
    """The settings that this run wrote of its own accord."""
    checks: tuple[Check, ...]
    gates: tuple[GateResult, ...]
    unattended: tuple[str, ...]
    next_command: str


async def plan(store: Store, said: ProjectFields) -> Plan:
    """Changes nothing. Raises if the repository cannot be registered as the owner has said."""
    await require_owner(store)
    if said.path is None:
        raise InvalidInput("A project needs a path.")
    known = store.registry.read()
    checkout = await checkout_holding(store.home, registry.absolute(said.path), known)
    named = known.find(said.name or "")  # Two projects may share a checkout.
    existing = named if named and named.path.resolve() == checkout else known.at(checkout)
    if existing and said.name not in (None, existing.name):
        raise InvalidInput(f"{checkout} is already registered, as '{existing.name}'.")
    repository = await Repository.open(store.home, checkout, DEFAULT_REMOTE)
    detected = {"warm": await detect_warm(repository), "remote": await detect_remote(repository)}
    chosen = said.to_json() | (existing.to_json() if existing else {})
    recommended = {
        key: value for key, value in (RECOMMENDED | detected).items() if value and key not in chosen
    }
    fields = said.but(path=None if existing else checkout, **recommended)
    forge = await recommended_forge(store.home, await registry.preview(store, fields, existing))
    recommended, fields = recommended | forge, fields.but(**forge)
    return Plan(await registry.preview(store, fields, existing), not existing, fields, recommended)


async def set_up(
    store: Store, plan: Plan, dialogue: Dialogue, *, decline_scheduled_spend: bool = False
) -> Report:
    return await _Setup(store, plan, dialogue).run(decline_scheduled_spend)


class _Setup:
    def __init__(self, store: Store, plan: Plan, dialogue: Dialogue) -> None:
        self._store, self._plan, self._dialogue = store, plan, dialogue
        self._checks: list[Check] = []
        self._written: Json = {}

    async def run(self, decline_scheduled_spend: bool) -> Report:
        store, project = self._store, self._plan.project
        needs = await prerequisites(store, project)
        self._tell(*needs.host, *needs.agent)
        is_first = not store.registry.current().projects
        registered = await self._register()
        project = registry.get_project(store, project.name) if registered else project
        if registered:
            await self._make_room(project)
            self._written |= await settle_schedule(
                store, self._dialogue, self._tell, ask=is_first, decline=decline_scheduled_spend
            )
        gates = GateSetup(store, project, self._dialogue, self._tell)
        if registered and not _any_problem(needs.host):
            await gates.run(ask_agent=not _any_problem(needs.agent))
            self._written |= gates.written
            project = registry.get_project(store, project.name)
        health = await health_of(store, project)
        if health.charter:
            self._tell(Check(subject="charter", status="ok", detail=", ".join(health.charter)))
        self._tell(*(it for it in health.concerns if it is not health.lacks_gates))
        ready = registered and not _any_problem(self._checks)
        again = self._again(registered, decline_scheduled_spend)
        return Report(
            ready=ready,
            registered=registered,
            project=project,
            written=self._written,
            checks=tuple(self._checks),
            gates=gates.results,
            unattended=tuple(registry.unattended(project, has_gates=not health.lacks_gates)),
            next_command=_first_task(project) if ready else again,
        )

    def _tell(self, *checks: Check) -> None:
        for check in checks:
            if all(check.detail != told.detail for told in self._checks):
                self._checks.append(check)
                self._dialogue.tell(check)

    async def _register(self) -> bool:
        """Returns whether it is registered now."""
        store, plan, project = self._store, self._plan, self._plan.project
        where = f"{project.path} ({project.stack}, trunk {project.branch})"
        settings = ", ".join(f"{key} {_shown(value)}" for key, value in plan.recommended.items())
        terms = tuple(f"{key}: {_MEANINGS[key]}" for key in plan.recommended)
        if plan.is_new:
            question = f"Register {project.name}{f', with {settings}' if settings else ''}?"
            if not await self._dialogue.agrees(Offer(question, implied=True, terms=terms)):
                self._tell(Check(subject="project", status="problem", detail="not registered"))
                return False
            await registry.add_project(store, plan.fields)
            self._written |= plan.recommended
        else:
            question = f"Give {project.name} the recommended {settings}?"
            if settings and await self._dialogue.agrees(Offer(question, implied=True, terms=terms)):
                self._written |= plan.recommended
            fields = plan.fields.but(**dict.fromkeys(plan.recommended.keys() - self._written))
            before = registry.get_project(store, project.name)
            if registry.applied(before.to_json(), fields).to_json() != before.to_json():
                await registry.edit_project(store, project.name, fields)
        state = "registered" if plan.is_new else "already registered"
        detail = f"{state} as {project.name}: {where}"
        self._tell(Check(subject="project", status="ok", detail=detail))
        for key, value in self._written.items():
            detail = f"set to {_shown(value)}: {_MEANINGS[key]}"
            self._tell(Check(subject=key, status="ok", detail=detail))
        return True

    async def _make_room(self, project: Project) -> None:
        """A limit that the owner chose is questioned once, and raised only by a yes to that."""
        limits, wanted = self._store.pacing.current(), project.parallel or 1
        if project.pool or wanted <= limits.max_running:
            return
        is_chosen = "max_running" in limits.model_fields_set
        tighter = f"This host runs only {limits.max_running} at once"
        offer = Offer(f"{tighter}. Raise max_running to {wanted}?", recommended=not is_chosen)
        if ("parallel" in self._written or not is_chosen) and await self._dialogue.agrees(offer):
            await pacing.set_max_running(self._store, wanted)
            self._written["max_running"] = wanted
            detail = f"raised from {limits.max_running} to {wanted}: items at once on this host"
            self._tell(Check(subject="max_running", status="ok", detail=detail))
        else:
            detail = f"{limits.max_running} on this host is a tighter limit than parallel {wanted}"
            fix = f"Raise it in {self._store.pacing.path}, or with p in the control centre."
            self._tell(Check(subject="max_running", status="warning", detail=detail, fix=fix))

    def _again(self, registered: bool, declined: bool) -> str:
        """With whatever the owner said that has yet to be written."""
        said = self._plan.fields
        options = {} if registered else {"--name": said.name, "--agent": said.agent}
        given = [word for flag, value in options.items() if value for word in (flag, value)]
        if declined and not registered:
            given.append("--no-scheduled-spend")
        return shlex.join(["foundry", "setup", str(self._plan.project.path), *given])


def _first_task(project: Project) -> str:
    return f'foundry task {shlex.quote(project.name)} "Say what should change"'


def _any_problem(checks: list[Check]) -> bool:
    return any(check.status == "problem" for check in checks)


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return " and ".join(value) if isinstance(value, tuple) else str(value)
