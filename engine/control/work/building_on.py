"""A new task that builds on landed work, and is told its history."""

from collections.abc import Callable

from engine.control.owner import require_owner, required_text
from engine.control.work import directions
from engine.control.work.directions import Direction
from engine.control.work.queue import row_of
from engine.control.work.submission import enqueue, origin_of, require_agent, require_workable
from engine.formations.tasks.background import building_on
from engine.formations.tasks.payloads import ExecutionRequested
from engine.gateways.git import Repository
from engine.work.admission import Ticket
from stores.database import Tx
from stores.store import Store
from stores.work import items
from stores.work.items import Kind, WorkItem


async def follow_up(
    store: Store,
    item_id: str,
    objective: str,
    *,
    agent: str | None = None,
    origin: str | None = None,
    no_land: bool = False,
    then: Callable[[Tx, WorkItem], None] | None = None,
) -> WorkItem:
    """`then` is given the new item, in the transaction that queues it."""
    await require_owner(store)
    words = required_text(objective, "The objective")

    def plan(tx: Tx) -> tuple[WorkItem, ExecutionRequested]:
        named = items.get(tx, item_id)
        landed = items.get(tx, named.outcome.landed_by or named.id)
        directions.require(Direction.FOLLOW_UP, row_of(tx, landed))
        return landed, building_on(tx, landed, words, agent).but(no_land=no_land)

    landed, request = await store.db.read(plan)
    project = store.registry.read().get(landed.project)
    require_agent(store, project, request.agent_provider)
    await require_workable(store, project)
    repository = await Repository.of(store.home, project)
    if request.onto and await repository.branch_tip(request.onto) is None:
        request = request.but(onto=None)  # The owner has merged its bucket's branch, or dropped it.

    def submit(tx: Tx) -> WorkItem:
        by = origin_of(f"queue {Direction.FOLLOW_UP}", origin)
        ticket = Ticket(Kind.TASK, words, by, agent=request.first_agent, builds_on=landed.id)
        item = enqueue(tx, store, project.name, request, ticket)
        if then:
            then(tx, item)
        return item

    return await store.db.transaction(submit)
