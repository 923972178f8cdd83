"""Setting up the demo's home, and leaving nothing of it behind."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from engine.control import Store, open_store
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.campaigns import missions
from engine.control.host.hosting import Host, Role
from engine.control.initiatives import controls, definitions, views
from engine.control.projects import registry
from engine.control.projects.registry import ProjectFields
from engine.control.upkeep import sentinels
from engine.control.work import item_controls, queue
from engine.control.work.tasks import NewTask, submit_task
from foundry_tui.demo import agent, repositories
from stores.home import Home
from stores.record import Json
from stores.work.items import Section, WorkItem

PROVIDER = "scripted-demo"
_HARMLESS = "work-reconciler"
CAMPAIGN = {
    "name": "easy-start",
    "project": "config-kit",
    "mission": agent.MISSION,
    "done_evidence": [
        {"kind": "review", "statement": "Every mistake in a settings file is reported."},
        {"kind": "gate", "command": "test -f ADOPTING.md"},
    ],
    "budget": {"max_cycles": 2, "max_usd": 5},
    "escalation": ["Before refusing a file that loads today."],
    "authorized_by": "Foundry demo",
}
INITIATIVE = {
    "name": "fragile",
    "outcome": "A parcel that is booked as fragile says so on its label.",
    "projects": ["depot", "labels"],
    "members": [{"name": name} for name in agent.MEMBERS],
    "done_evidence": [
        {"kind": "review", "statement": "Labels of other parcels are unchanged."},
        {"kind": "gate", "command": "sh labels/with_depot.sh"},
    ],
    "budget": {"max_cycles": 4},
    "authorized_by": "Foundry demo",
}


@asynccontextmanager
async def demo_store() -> AsyncIterator[Store]:
    with tempfile.TemporaryDirectory(prefix="foundry-demo-") as name:
        folder = Path(name).resolve()
        home = Home(folder / "home")
        _isolate(home)
        home.create()
        provider = {"command": [sys.executable, "-I", agent.__file__], "confined": True}
        home.agents.write_text(json.dumps({"version": 1, "providers": {PROVIDER: provider}}))
        home.pacing.write_text(json.dumps({"max_running": 3}))
        async with open_store(home) as store:
            for project in repositories.PROJECTS:
                checkout = await asyncio.to_thread(repositories.create, project, folder)
                # The others have none, so that there is also a defect for the owner to resume.
                repairs = 2 if project == agent.LANDS.project else None
                fields = ProjectFields(path=checkout, agent=PROVIDER, push=True, repairs=repairs)
                await registry.add_project(store, fields)
            await _disable_sentinels(store)
            try:
                yield store
            finally:
                await _stop_everything(store)


async def submit(store: Store, scenes: Sequence[agent.Scene]) -> list[WorkItem]:
    return [await submit_task(store, NewTask(scene.project, scene.objective)) for scene in scenes]


async def seed_demo(store: Store) -> None:
    """As on a morning: some work ended in the night, and more is about to start."""
    await queue.note_visit(store)
    await submit(store, agent.OVERNIGHT)
    await _start_the_initiative(store)
    await Host(store, Role.UNTIL_IDLE).run()
    await sentinels.run_now(store, _HARMLESS)
    await Host(store, Role.UNTIL_IDLE).run()
    await submit(store, agent.THIS_MORNING)
    campaign = await campaign_definitions.add(store, campaign_definitions.definition_from(CAMPAIGN))
    await campaigns.advance(store, campaign.name)


async def _start_the_initiative(store: Store) -> None:
    for name, scene in agent.MEMBERS.items():
        mission = f"{scene.project} does its part in marking fragile parcels."
        evidence = [{"kind": "review", "statement": mission}]
        fields: Json = {"name": name, "project": scene.project, "mission": mission}
        fields |= {"done_evidence": evidence, "budget": {"max_cycles": 2}}
        await campaign_definitions.add(store, campaign_definitions.definition_from(fields))
    initiative = await definitions.add(store, definitions.definition_from(INITIATIVE))
    await controls.advance(store, initiative.name)


async def _disable_sentinels(store: Store) -> None:
    """Nothing that runs an agent or asks the network may start merely because a demo is open."""
    for seed in store.sentinels.read().seeded().sentinels:
        await sentinels.set_enabled(store, seed.name, seed.name == _HARMLESS)


def _isolate(home: Home) -> None:
    """The owner's hooks, signing key and disk floor have no business in a throwaway repository."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "FOUNDRY"))]:
        del os.environ[name]
    os.environ.update(
        home.environment(),
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        FOUNDRY_MIN_FREE_DISK_GB="0",
    )


async def _stop_everything(store: Store) -> None:
    for initiative in await views.listing(store):
        if not initiative.status.has_ended:
            await controls.cancel(store, initiative.name, "the demo ended")
    for mission in await missions.missions(store):  # Or each would start another cycle.
        if not mission.campaign.status.has_ended:
            await campaigns.cancel(store, mission.campaign.name, "the demo ended")
    live = await queue.overview(store, {Section.QUEUED: None, Section.RUNNING: None})
    await item_controls.cancel(store, [row.item.id for row in live[Section.QUEUED]])
    if running := [row.item.id for row in live[Section.RUNNING]]:
        await item_controls.stop(store, running)
    await Host(store, Role.UNTIL_IDLE).run()  # An item that has settled may still be cleaning up.
