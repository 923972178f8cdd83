"""What a task that builds on landed work is told of that work."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from engine.agents.prompt import fence, load_prompt
from engine.change.payloads import ExecutionCompleted
from engine.formations.tasks.continuation import as_directed
from engine.formations.tasks.payloads import ExecutionRequested
from stores import events
from stores.database import Tx
from stores.text import shorten
from stores.work import inquiries, items, runs
from stores.work.items import WorkItem

_BACKGROUND = load_prompt(__file__, "background.md")
_FURTHEST_BACK = 4
_MOST_REMARKS = 12
_LONGEST_REMARK = 2000


@dataclass(frozen=True)
class _Earlier:
    item: WorkItem
    asked: ExecutionRequested
    remarks: list[str]


def building_on(tx: Tx, landed: WorkItem, objective: str, agent: str | None) -> ExecutionRequested:
    """It has the same provider, and lands where that work did."""
    earlier: list[_Earlier] = []
    item: WorkItem | None = landed
    while item and len(earlier) < _FURTHEST_BACK:
        piece = items.in_piece(tx, item.id)
        remarks = [shorten(it, _LONGEST_REMARK) for each in piece for it in _remarks(tx, each)]
        earlier.insert(0, _Earlier(item, as_directed(tx, item), remarks[-_MOST_REMARKS:]))
        item = items.find(tx, piece[0].builds_on) if piece[0].builds_on else None
    before = earlier[-1].asked
    return ExecutionRequested(
        prompt=objective,
        background=_BACKGROUND.render(earlier=earlier, fence=fence(secrets.token_hex(8))).strip(),
        agent_provider=agent or before.agent_provider,
        onto=before.onto,
    )


def _remarks(tx: Tx, item: WorkItem) -> Iterator[str]:
    run = runs.find(tx, item.id)
    for repair in run.repairs if run else ():
        yield f"An attempt was sent back ({repair.cause}): {repair.summary}"
    executed = events.latest(tx, ExecutionCompleted, item.root_event_id)
    if executed and executed.execution_output:
        yield f"Its author said: {executed.execution_output}"
    if run and run.review:
        yield f"Its reviewer said: {run.review}"
    yield from (each.in_words for each in inquiries.of_item(tx, item.id) if each.answer)
