"""Switching workflows' triggers on and off, and seeing how they stand."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from engine.control.owner import require_owner, require_small
from engine.control.upkeep.schedule import FiringEntry, entry_of
from engine.control.work import event_names, workflows
from engine.control.work.submission import require_forge, require_workable
from engine.formations.triggers.firing import entries_of
from engine.formations.workflows import walk
from engine.formations.workflows.language import library
from engine.formations.workflows.language.event_filter import ANY_PROJECT
from engine.formations.workflows.language.on import On
from engine.formations.workflows.language.reading import read
from engine.formations.workflows.payloads import WorkflowRequested
from engine.hosting.trigger_timer import next_firing
from stores import events, times
from stores.database import Tx
from stores.errors import FoundryError, Refused
from stores.formats import yaml
from stores.hosting import triggers
from stores.hosting.firings import FiringHistory
from stores.hosting.triggers import Trigger
from stores.record import Json
from stores.store import Store
from stores.work.items import SYSTEM
from stores.work.workflow_runs import WorkflowFile


@dataclass(frozen=True)
class Standing:
    name: str
    file: Path
    on: tuple[On, ...]
    trigger: Trigger | None = None
    """None for a workflow in the home that has never been switched on."""
    changed: tuple[Path, ...] = ()
    """The files that differ from the copies which it runs."""
    next_fire_at: datetime | None = None
    last: FiringEntry | None = None
    recent: tuple[FiringEntry, ...] = ()

    @property
    def enabled(self) -> bool:
        return self.trigger is not None and self.trigger.enabled

    def to_output(self) -> Json:
        return {
            "name": self.name,
            "file": str(self.file),
            "project": self.trigger and self.trigger.project,
            "enabled": self.enabled,
            "on": [on.model_dump(mode="json", exclude_unset=True) for on in self.on],
            "vars": self.trigger.vars if self.trigger else {},
            "agent": self.trigger and self.trigger.agent,
            "changed": list(map(str, self.changed)),
            "next_fire_at": self.next_fire_at and times.rfc3339(self.next_fire_at),
            "last_firing": self.last and self.last.to_output(),
            "recent": [each.to_output() for each in self.recent],
        }


async def listing(store: Store) -> list[Standing]:
    known = await store.db.read(lambda tx: [_standing(tx, it) for it in triggers.every(tx)])
    offered = await asyncio.to_thread(_in_the_home, store)
    return [*known, *(it for it in offered if it.file not in {each.file for each in known})]


async def get(store: Store, name: str) -> Standing:
    return await store.db.read(lambda tx: _standing(tx, triggers.get(tx, name)))


async def enable(
    store: Store, file_or_name: str, project: str | None, given: Json, agent: str | None = None
) -> Standing:
    """It runs the files as they are now, until it is enabled again.

    With no project, `file_or_name` is a trigger that exists. One that does keeps the variables and
    the agent that it was given before.
    """
    await require_owner(store)
    require_small(given, "The text of the variables")
    if project is None:
        known = await store.db.read(lambda tx: triggers.get(tx, file_or_name))
        file_or_name, project = str(known.file), known.project
    registered = store.registry.read().get(project)
    path = library.locate(store.home, file_or_name, Path.cwd())
    files = await asyncio.to_thread(library.load, store.home, path)
    workflow, name = read(files[0].path, files[0].text).workflow, f"{path.stem.lower()}@{project}"
    if not workflow.on:
        raise Refused(f"{path} has no `on`, so nothing would start it.")
    before = next((it for it in await store.db.read(triggers.every) if it.name == name), None)
    if before:
        given = {key: it for key, it in before.vars.items() if key in workflow.vars} | given
        agent = agent or before.agent
    await require_workable(store, registered)
    for on in workflow.on:  # What would be refused in the night is refused now.
        later = {key: "" if workflow.vars[key] is None else workflow.vars[key] for key in on.vars}
        request = WorkflowRequested(workflow=str(path), vars=later | given, agent_provider=agent)
        run = walk.begin("", files, request.vars, request.budget)
        workflows.require_providers(store, registered, request, run)
        if on.forge:
            require_forge(store, registered)
        if on.project not in (None, ANY_PROJECT, SYSTEM):
            store.registry.read().get(str(on.project))

    def switch_on(tx: Tx) -> Standing:
        now, was = times.now(), next((it for it in triggers.every(tx) if it.name == name), None)
        trigger = Trigger(
            name=name,
            file=files[0].path,
            project=registered.name,
            enabled=True,
            vars=given,
            agent=agent,
            event_types=tuple(sorted({on.wanted.event_type for on in workflow.on if on.wanted})),
            schedules=tuple(sorted({on.schedule for on in workflow.on if on.schedule})),
            since=now,
            seen=0,
            history=was.history if was else FiringHistory(name=name, settled_until=now),
            started=was.started if was else (),
        ).counting_from(now, events.last_seq(tx))
        # Taking up an edit to its nodes loses no event that it had yet to hear of.
        if was and was.enabled and entries_of(tx, was) == workflow.on:
            trigger = trigger.but(since=was.since, seen=was.seen, history=was.history)
        triggers.save(tx, trigger)
        triggers.approve(tx, name, files)
        return _standing(tx, trigger)

    return await store.db.transaction(switch_on)


async def disable(store: Store, name: str) -> Standing:
    """The runs that it has queued stay in the queue."""
    await require_owner(store)
    await store.db.transaction(
        lambda tx: triggers.save(tx, triggers.get(tx, name).but(enabled=False))
    )
    return await get(store, name)


async def remove(store: Store, name: str) -> Standing:
    await require_owner(store)
    removed = await get(store, name)
    await store.db.transaction(lambda tx: triggers.remove(tx, removed.name))
    return removed


def doubts_about(standing: Standing) -> list[str]:
    return event_names.doubts_about(on.event for on in standing.on if on.event)


def _standing(tx: Tx, trigger: Trigger) -> Standing:
    history = trigger.history
    return Standing(
        name=trigger.name,
        file=trigger.file,
        on=entries_of(tx, trigger),
        trigger=trigger,
        changed=tuple(it.path for it in triggers.approved_files(tx, trigger.name) if _differs(it)),
        next_fire_at=next_firing(trigger, times.now()),
        last=entry_of(tx, history.last) if history.last else None,
        recent=tuple(entry_of(tx, each) for each in history.recent),
    )


def _differs(file: WorkflowFile) -> bool:
    try:
        return yaml.read_text(file.path) != file.text
    except FoundryError:
        return True


def _in_the_home(store: Store) -> list[Standing]:
    found = []
    for name, path in sorted(library.by_name(store.home).items()):
        try:
            on = (
                ()
                if path.parent == library.EXAMPLES
                else read(path, yaml.read_text(path)).workflow.on
            )
        except FoundryError:  # `workflow list` says what is wrong with it.
            continue
        found += [Standing(name, path.resolve(), on)] if on else []
    return found
