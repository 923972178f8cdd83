"""The owner's word in the pipeline: a change goes no further while its agent has yet to hear it.

`close_to_messages` is the boundary. It and `queue tell` are each one transaction, so a message
either comes first and sends the work back, or comes second and is refused.
"""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import NoReturn, TypeVar

from engine.agents.messages import LOOK_SECONDS
from engine.change.workspace import Workspace
from engine.core import Change, StepContext, Wait, Waiting
from engine.gateways.git.watch import Watch
from engine.gateways.waiting import first_of
from engine.work import lifecycle, parking, transitions
from stores.database import Tx
from stores.events import Payload
from stores.text import one_line
from stores.work import items, messages

T = TypeVar("T")


class Told(Exception):
    """The change is to go back to its agent, for a message or for the answer to a question."""


def _is_held(tx: Tx, item_id: str) -> bool:
    item = items.get(tx, item_id)
    return not item.closed_to_messages and bool(item.questions or messages.undelivered(tx, item_id))


async def is_held(step: StepContext) -> bool:
    return await step.read(partial(_is_held, item_id=step.item.id))


async def close_to_messages(step: StepContext, *, regardless: bool = False) -> None:
    """Raises Told if one came first, unless the change is to end `regardless`."""
    came_first = False

    def close(tx: Tx) -> list[Payload]:
        nonlocal came_first
        if not (came_first := not regardless and _is_held(tx, step.item.id)):
            lifecycle.change(tx, step.item.id, lambda it: it.but(closed_to_messages=True))
        return []

    await step.observe(close)
    if came_first:
        raise Told


def open_to_messages(item_id: str) -> Change:
    """For when an agent is about to work on it."""
    return lambda tx: lifecycle.change(tx, item_id, lambda it: it.but(closed_to_messages=False))


async def begin_landing(space: Workspace) -> None:
    """From here neither a message nor a stop can hold it back. Raises Told, or Refused."""
    await close_to_messages(space.step)
    await space.step.pass_point_of_no_return()


async def unless_told(step: StepContext, work: Coroutine[object, object, T], *, urgent: bool) -> T:
    """Gives the work up, and raises Told, at any message or only at an `urgent` one."""

    def has_come(tx: Tx) -> bool:
        waiting = messages.undelivered(tx, step.item.id)
        return any(it.urgent or not urgent for it in waiting) and _is_held(tx, step.item.id)

    async def told() -> NoReturn:
        while not await step.read(has_come):
            await asyncio.sleep(LOOK_SECONDS)
        raise Told

    if await step.read(has_come):  # Before anything is started, or paid for.
        work.close()
        raise Told
    return await first_of(work, told())


async def what_was_said(space: Workspace) -> str:
    """In a line. Raises Waiting while its agent has a question with no answer."""
    item_id = space.run.item_id
    item, said = await space.step.read(
        lambda tx: (items.get(tx, item_id), messages.undelivered(tx, item_id))
    )
    if item.questions:
        watch = Watch(space.repository, space.run.worktree)
        await watch.check()
        watch.end()  # It may wait for days, in which any change to the repository is the owner's.
        raise Waiting(Wait(transitions.ASKING, changes=[partial(_step_aside, item_id=item_id)]))
    return one_line(f"you said: {' / '.join(it.text[:300] for it in said)}", 300)


def _step_aside(tx: Tx, item_id: str) -> None:
    item = lifecycle.change(tx, item_id, transitions.step_aside)
    if not item.questions:  # The answer came just now, before there was a wait for it to end.
        parking.look_again_at(tx, item)
