"""The tools that act for the owner. A docstring here is what the model is told."""

from typing import Annotated

from pydantic import Field

from engine.control import Store, escalations, follow_ups, missions
from engine.control.engines import Launcher
from engine.control.owner import required_text
from engine.control.submission import Scheduling
from engine.control.tasks import NewTask, submit_task
from foundry_tui.agent_tools.reading import ItemId, described
from stores.errors import Refused
from stores.record import Json

Decision = Annotated[str, Field(description="The owner's answer, or an offered option's number.")]

_ORIGIN = "mcp"


class Acting:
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
        await escalations.carry_on(self._store, campaign, required_text(decision, "A decision"))
        await self._leave_running()
        return (await missions.mission(self._store, name)).to_brief_output()

    async def _leave_running(self) -> None:
        if self._may_start_engine:
            await Launcher(self._store).ensure()
