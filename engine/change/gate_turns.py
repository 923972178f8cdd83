"""Running a gate when it is its turn: within the host's limit, and alone if it is exclusive.

A turn is a file lock that the gate's wrapper inherits. So it lasts exactly as long as the gate
does, whatever becomes of the engine, and a gate that a new engine adopts has no need of another.
On a pool it is Nomad that finds a gate room, and its worker that keeps it alone.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

from engine.change.workspace import Workspace
from engine.gateways.processes import Finished
from engine.work.conditions import Conditions
from stores.disk.locks import Lock, try_lock
from stores.settings.gates import Gate
from stores.text import digest

_RETRY_SECONDS = 0.05
_lines: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()
"""Those who wait for the same thing, so that the first to come is the first served."""


async def run_gate(
    space: Workspace, key: str, gate: Gate, activity: str, command: str | None = None
) -> Finished:
    """`command` runs in place of the gate's own, as its fix does. Waiting costs it no time."""
    await space.step.say(activity)
    passage = space.passage_to(space.pool_of(gate))
    shell = replace(space.shell, passage=passage and passage.but(exclusive=gate.exclusive))
    turn = partial(_turn, space, gate, activity)
    return await shell.run(key, command or gate.command, gate.timeout, turn=turn)


@asynccontextmanager
async def _turn(space: Workspace, gate: Gate, activity: str) -> AsyncIterator[Sequence[Lock]]:
    step, waited = space.step, False
    alone = step.home.locks / f"exclusive-gate-{digest(space.project.repository)}.lock"

    def places() -> list[Path]:
        most = Conditions.of(step.store).pacing.gate_limit
        return [step.home.locks / f"gate-{number}.lock" for number in range(most)]

    async def waiting(reason: str) -> None:
        nonlocal waited
        waited = True
        await step.say(f"{activity}, waiting for {reason}")

    with ExitStack() as stack:
        held = []
        if gate.exclusive:  # First, so that it keeps no place from others while it waits.
            lock = await _any_of(lambda: [alone], partial(waiting, "another exclusive gate"))
            held.append(stack.enter_context(lock))
        lock = await _any_of(places, partial(waiting, "a turn (max_gates)"))
        held.append(stack.enter_context(lock))
        if waited:
            await step.say(activity)
        yield held


async def _any_of(paths: Callable[[], list[Path]], on_wait: Callable[[], Awaitable[None]]) -> Lock:
    def take() -> Lock | None:
        return next(filter(None, map(try_lock, paths())), None)

    line = _lines.setdefault(paths()[0], asyncio.Lock())
    if not line.locked() and (lock := take()):
        return lock
    await on_wait()
    async with line:
        while (lock := take()) is None:
            await asyncio.sleep(_RETRY_SECONDS)
        return lock
