"""The facts of one night, gathered for its summary."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from engine.change.landing.trunk import Trunk
from engine.change.stages.pull_request import awaits_merge
from engine.core import StepContext
from engine.core.payloads import MissingChild
from engine.formations.dependencies.updates.payloads import MajorUpgradesPlanned
from engine.formations.upkeep.nightly.payloads import MaintenanceSummaryRequested
from engine.gateways import disk
from engine.gateways.git import Repository
from stores import events
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Event, Payload
from stores.settings.registry import Project
from stores.work import items, sessions
from stores.work.items import WorkItem
from stores.work.sessions import AgentSession

P = TypeVar("P", bound=Payload)


@dataclass(frozen=True)
class ProjectRun:
    item: WorkItem
    events: list[Event]
    sessions: list[AgentSession]
    missing: MissingChild | None

    @property
    def awaits_merge(self) -> bool:
        return awaits_merge(self.item)

    def said(self, kind: type[P]) -> list[P]:
        return [
            kind.model_validate(it.payload) for it in self.events if it.event_type == kind.EVENT
        ]


@dataclass(frozen=True)
class Night:
    began: datetime
    dry_run: bool
    runs: list[ProjectRun]
    skipped: dict[str, str]
    unpushed: dict[str, str]
    """What each project that should push is holding back."""
    low_disk: list[str]
    majors: MajorUpgradesPlanned


async def read_night(
    step: StepContext, request: MaintenanceSummaryRequested, majors: MajorUpgradesPlanned
) -> Night:
    missing = {child.project: child for child in request.missing}

    def read(tx: Tx) -> list[ProjectRun]:
        return [
            ProjectRun(
                items.get(tx, id_),
                [logged.event for logged in events.of_item(tx, id_)],
                sessions.of_item(tx, id_),
                missing.get(project),
            )
            for project, id_ in sorted(request.item_ids.items())
        ]

    root = await step.read(lambda tx: events.get(tx, request.root_event_id))
    active = [each for each in step.store.registry.current().projects if not each.skip]
    unpushed = {each.name: await _unpushed(step, each) for each in active if each.actions.push}
    places = [step.home.root, step.home.worktrees, *(each.path for each in active)]
    return Night(
        began=root.occurred_at.astimezone(),
        dry_run=step.dry_run,
        runs=await step.read(read),
        skipped=request.skip_reasons,
        unpushed={name: found for name, found in unpushed.items() if found},
        low_disk=await asyncio.to_thread(disk.shortages, places),
        majors=majors,
    )


async def _unpushed(step: StepContext, project: Project) -> str | None:
    with suppress(FoundryError):  # Its own run has reported a repository that cannot be read.
        repository = await Repository.of(step.home, project)
        trunk = await Trunk.look(repository, project.branch, fetch=False)
        if ahead := await trunk.unpushed():
            return f"{ahead} commit(s) ahead of {trunk.remote_branch}"
    return None
