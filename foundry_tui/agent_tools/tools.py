"""The tools that read, and those that act for the owner. A docstring is what the model is told."""

import asyncio
import tempfile
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from engine.control import Store
from engine.control.activity import feed
from engine.control.campaigns import carrying_on, missions
from engine.control.host.engines import Launcher
from engine.control.owner import required_text
from engine.control.work import actions, diffs, follow_ups, queue
from engine.control.work.submission import Scheduling
from engine.control.work.tasks import NewTask, submit_task
from stores.errors import Refused
from stores.record import Json
from stores.text import one_line
from stores.work.items import ItemFilter, Section, State, WorkItem

ItemId = Annotated[str, Field(description="An item's id, or any unique prefix of it.")]

_DIFF_PAGE = 40_000
_BRIEF = {"id", "project", "kind", "state", "reason", "options", "campaign", "followed_by"}
Decision = Annotated[str, Field(description="The owner's answer, or an offered option's number.")]

_ORIGIN = "mcp"


class ReadTools:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def list_projects(self) -> Json:
        """The registered repositories. A task names one of these."""
        keys = {"name", "path", "branch", "landing"}
        found = self._store.registry.read().projects
        return {"projects": [it.model_dump(mode="json", include=keys) for it in found]}

    async def list_queue(
        self,
        project: str | None = None,
        state: State | None = None,
        limit: Annotated[int, Field(ge=1, le=200, description="For each section.")] = 20,
    ) -> Json:
        """Work that is running, queued, open (it needs the owner) or settled."""
        if project:
            await queue.require_known_project(self._store, project)
        only = ItemFilter(project=project or None, states=(state,) if state else ())
        found = await queue.overview(self._store, dict.fromkeys(Section, limit + 1), only)
        escalated, outages = await queue.needs_besides_items(self._store, only)
        return {
            **{name.value: [_brief(row.item) for row in found[name][:limit]] for name in found},
            "sections_with_more": [name.value for name in found if len(found[name]) > limit],
            "escalated_campaigns": [each.to_brief_output() for each in escalated],
            "provider_outages": [each.to_output() for each in outages],
        }

    async def get_item(self, item_id: ItemId) -> Json:
        """One item in full: its state and why, any question, its gates, review and spend."""
        return await described(self._store, item_id)

    async def wait_for_item(
        self, item_id: ItemId, seconds: Annotated[float, Field(gt=0, le=600)] = 50
    ) -> Json:
        """Return an item once it has ended or needs the owner, or as it stands after `seconds`."""
        root = (await queue.detail(self._store, item_id)).item.root_event_id
        with suppress(TimeoutError):
            reports = aclosing(feed.follow(self._store, root, start_engine=False))
            async with asyncio.timeout(seconds), reports as progress:
                async for _ in progress:
                    pass
        return await described(self._store, item_id)

    async def get_diff(
        self,
        item_id: ItemId,
        offset: Annotated[int, Field(ge=0, le=1 << 50, description="A `next_offset`.")] = 0,
    ) -> Json:
        """An item's change as a patch: so far, as preserved, or as it landed. It comes in pages."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "change.diff")
            await diffs.write_diff(self._store, item_id, path)
            size = path.stat().st_size
            with path.open("rb") as file:
                file.seek(min(offset, size))
                page = file.read(_DIFF_PAGE)
        if offset + len(page) >= size:
            return {"diff": page.decode(errors="replace"), "total_bytes": size}
        page = page[: page.rfind(b"\n") + 1] or page
        return {
            "diff": page.decode(errors="replace"),
            "total_bytes": size,
            "next_offset": offset + len(page),
        }

    async def list_campaigns(self) -> Json:
        """Every campaign: a mission that Foundry pursues one task at a time."""
        return {"campaigns": [it.to_brief_output() for it in await missions.missions(self._store)]}

    async def get_campaign(self, name: str) -> Json:
        """One campaign in full: its mission, budget, cycles and any open question."""
        return (await missions.mission(self._store, name)).to_output()


async def described(store: Store, item_id: str) -> Json:
    detail = await queue.detail(store, item_id)
    return detail.to_output() | {"owner_can": [it.value for it in actions.available(detail.row)]}


def _brief(item: WorkItem) -> Json:
    facts = {key: value for key, value in item.to_output().items() if key in _BRIEF}
    return facts | {"objective": one_line(item.objective, 200)}


class ControlTools:
    def __init__(self, store: Store, may_start_engine: bool) -> None:
        self._store = store
        self._may_start_engine = may_start_engine

    async def submit_task(
        self,
        project: str,
        objective: Annotated[
            str, Field(description="One change and how to prove it. The agent sees nothing else.")
        ],
        agent: Annotated[str | None, Field(description="A provider, if not the project's.")] = None,
        no_land: Annotated[bool, Field(description="Leave it for the owner to land.")] = False,
        after: Annotated[tuple[str, ...], Field(description="Items that must land first.")] = (),
    ) -> Json:
        """Queue a change for a coding agent, and return at once. It costs the owner money.

        It lands on trunk if it passes the project's gates and an independent review.
        """
        new = NewTask(project, objective, agent, _ORIGIN, (), no_land, Scheduling(after))
        item = await submit_task(self._store, new)
        await self._leave_running()
        return await described(self._store, item.id)

    async def answer_question(self, item_id: ItemId, decision: Decision) -> Json:
        """Answer an item in `needs_decision`. Returns the linked item that continues its work.

        The answer is binding, so give only one that the owner has given you.
        """
        [linked] = await follow_ups.decide(self._store, [item_id], decision, origin=_ORIGIN)
        await self._leave_running()
        return await described(self._store, linked.id)

    async def answer_campaign(self, name: str, decision: Decision) -> Json:
        """Answer an escalated campaign, and set it going again within its budget.

        The answer is binding, so give only one that the owner has given you.
        """
        campaign = (await missions.mission(self._store, name)).campaign
        if campaign.open_escalation is None:
            raise Refused(f"campaign '{name}' is {campaign.status}, and has asked nothing.")
        await carrying_on.carry_on(self._store, campaign, required_text(decision, "A decision"))
        await self._leave_running()
        return (await missions.mission(self._store, name)).to_brief_output()

    async def _leave_running(self) -> None:
        if self._may_start_engine:
            await Launcher(self._store).ensure()
