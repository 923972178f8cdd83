"""Starting a task to mend a trunk that is holding work up."""

from engine.control.owner import require_owner
from engine.control.work import actions
from engine.control.work.actions import Action
from engine.control.work.queue import row_of
from engine.control.work.submission import enqueue, origin_of, require_agent, require_workable
from engine.formations.tasks.continuation import to_mend_trunk
from engine.formations.tasks.payloads import ExecutionRequested, request_of
from engine.work.admission import Ticket
from stores.database import Tx
from stores.errors import Refused
from stores.store import Store
from stores.work import items
from stores.work.items import ItemFilter, Kind, Section, WorkItem


async def mend_trunk(
    store: Store, item_id: str, *, agent: str | None = None, origin: str | None = None
) -> WorkItem:
    """`item_id` names any item that was preserved as `trunk_red`."""

    def plan(tx: Tx) -> tuple[str, ExecutionRequested]:
        item = items.get(tx, item_id)
        actions.require(Action.MEND, row_of(tx, item))
        if under_way := _mending(tx, item.project):
            raise Refused(f"{under_way.id} is already mending the trunk of {item.project}.")
        return item.project, to_mend_trunk(tx, item, agent)

    def submit(tx: Tx) -> WorkItem:
        project, request = plan(tx)  # Again, so that two owners at once cannot both start one.
        by = origin_of("queue mend", origin)
        ticket = Ticket(Kind.TASK, request.prompt, by, agent=request.first_agent)
        return enqueue(tx, store, project, request, ticket)

    await require_owner(store)
    name, request = await store.db.read(plan)
    project = store.registry.read().get(name)
    require_agent(store, project, request.first_agent)
    await require_workable(store, project)
    return await store.db.transaction(submit)


def _mending(tx: Tx, project: str) -> WorkItem | None:
    for section in (Section.RUNNING, Section.QUEUED):
        for item in items.in_section(tx, section, ItemFilter(project=project)):
            request = request_of(tx, item)
            if isinstance(request, ExecutionRequested) and request.mends_trunk:
                return item
    return None
