"""Asking a read-only agent about an item's work."""

from functools import partial

from engine.control.owner import operator, require_owner, required_text
from engine.control.work import directions
from engine.control.work.directions import Direction
from engine.control.work.queue import row_of
from engine.control.work.submission import envelope_for, require_agent
from engine.core.recording import record
from engine.formations.hooks import WORK_HOOKS
from engine.work.allowance import Allowances, Held
from engine.work.conditions import Conditions
from engine.work.hooks import caps_on
from stores.database import Tx
from stores.errors import Refused
from stores.events import Filing
from stores.settings.hosts import THIS_HOST
from stores.store import Store
from stores.work import inquiries, items, runs
from stores.work.inquiries import Inquiry, InquiryMade
from stores.work.items import WorkItem
from stores.work.runs import Run


async def ask(store: Store, item_id: str, question: str, agent: str | None = None) -> Inquiry:
    """The engine answers it. Unless `agent` names another, the item's own provider does."""
    from engine.formations.catalog import build_router  # Slow to import.

    await require_owner(store)
    words = required_text(question, "The question")

    def read(tx: Tx) -> tuple[WorkItem, Run | None]:
        item = items.get(tx, item_id)
        directions.require(Direction.ASK, row_of(tx, item))
        return item, runs.find(tx, item.id)

    item, run = await store.db.read(read)
    project = run.project if run else store.registry.read().get(item.project)
    asked = agent or (run.provider if run else None)
    provider = require_agent(store, project, asked, THIS_HOST).name
    conditions = Conditions.of(store)

    def begin(tx: Tx) -> Inquiry:
        ruling = Allowances(tx, conditions).for_run(item, provider, caps_on(tx, item, WORK_HOOKS))
        if isinstance(ruling, Held):
            raise Refused(f"No agent can answer just now: {ruling.reason}.")
        asked = InquiryMade(question=words, provider=provider)
        root = record(tx, asked, envelope_for(item.project, operator()), Filing(item_id=item.id))
        build_router(store).open_chain(tx, root, item.id)
        return _find(tx, item.id, root.id)

    return await store.db.transaction(begin)


async def reread(store: Store, inquiry: Inquiry) -> Inquiry:
    return await store.db.read(partial(_find, item_id=inquiry.item_id, id_=inquiry.id))


def _find(tx: Tx, item_id: str, id_: str) -> Inquiry:
    return next(each for each in inquiries.of_item(tx, item_id) if each.id == id_)
