"""The executor for a pool: one Nomad job for each key, followed until its exit record is here.

Nomad places the job and says whether its node is alive. The job itself only waits for an order,
which one node ever gets, so nothing that Nomad repeats can run a command twice.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from engine.gateways.crash_points import crash_point
from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError, ClusterRefused
from engine.gateways.nomad.records import Allocation
from engine.gateways.processes.command import Command, Exit, ExitReason, Spec
from engine.gateways.processes.executor import Tell
from engine.gateways.remote import spent_jobs
from engine.gateways.remote.cargo import Cargo
from engine.gateways.remote.conversation import Conversation
from engine.gateways.remote.program import WAIT, program, python
from engine.gateways.remote.ticket import Ticket, hosts_in, pool_now
from engine.gateways.waiting import first_of, pause_between_looks
from stores.disk import locks
from stores.disk.files import create_privately, write_atomically
from stores.errors import FoundryError
from stores.home import Home
from stores.settings.hosts import Pool
from stores.text import one_line

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_STOP_PATIENCE_SECONDS = 15
_MOST_ENDED_JOBS = 3


class Cluster:
    needs_following = True

    async def start(
        self, folder: Path, command: Command, added: Mapping[str, str], held: Sequence[locks.Lock]
    ) -> None:
        def write() -> None:
            assert command.passage is not None
            Ticket(
                folder=folder,
                passage=command.passage,
                spec=Spec.model_validate_json((folder / "spec.json").read_bytes()),
                variables={**command.env, **added},
                pool=hosts_in(Home(command.passage.home)).get(command.passage.pool),
            ).saved()
            write_atomically(folder / "started", b"{}")

        await asyncio.to_thread(write)

    async def take_up(self, folder: Path, tell: Tell) -> None:
        await _Follower(Ticket.read(folder), tell).follow()


class _Follower:
    def __init__(self, ticket: Ticket, tell: Tell) -> None:
        self._ticket, self._tell, self._pool = ticket, tell, ticket.pool
        self._heard_at = time.monotonic()
        self._absent_since: float | None = None
        self._ended_jobs = 0

    async def follow(self) -> None:
        ticket = self._ticket
        if abandoned := await first_of(self._pursue(), self._stopped_in_vain()):
            await self._conclude(abandoned, disown=True)
        async with _client(self._pool) as nomad:
            await spent_jobs.stop(ticket.home, ticket.job_id, nomad)

    async def _pursue(self) -> Exit | None:
        """Returns nothing if the worker has told how it ended, and otherwise what to record."""
        ticket = self._ticket
        while not (ticket.folder / "exit.json").exists():
            self._pool = pool_now(ticket.home, ticket.passage.pool, self._pool)
            try:
                async with _client(self._pool) as nomad:
                    if record := await self._look(nomad):
                        return record
                    await self._pause()
            except ClusterError as error:
                if isinstance(error, ClusterRefused) and self._ticket.place is None:
                    return _refusal(str(error))
                self._absent_since = None
                await self._waiting(str(error))
                await self._pause()
            except (FoundryError, ValueError, LookupError) as error:  # The last two, of a frame.
                return _refusal(str(error))
        return None

    async def _look(self, nomad: Nomad) -> Exit | None:
        ticket = self._ticket = Ticket.read(self._ticket.folder)
        node = ticket.place.node if ticket.place else ticket.notes.node(ticket.passage.pool)
        found = await nomad.allocations(ticket.job_id)
        live = [it for it in found if not it.has_ended and node in (None, it.node_id)]
        if live and live[-1].client_status == "running":
            await self._converse(nomad, live[-1])
        elif live and not live[-1].is_out_of_reach:
            self._absent_since = None
            await self._tell(f"starting on {live[-1].node_name}")
        elif live or (node and not await _takes_work(nomad, node)):
            return await self._bear_absence(nomad)
        elif found:
            return await self._replace(nomad, found[-1])
        else:
            await self._submit(nomad, node)
        return None

    async def _submit(self, nomad: Nomad, node: str | None) -> None:
        ticket, self._absent_since = self._ticket, None
        warm = () if node else [it.name for it in self._warm_nodes.glob("*")]
        if await nomad.submit(ticket.job_id, [*python(self._pool), WAIT], node=node, prefer=warm):
            self._heard_at = time.monotonic()
            crash_point("remote: submitted")
        elif reason := await nomad.why_waiting(ticket.job_id):
            await self._waiting(reason)

    async def _replace(self, nomad: Nomad, ended: Allocation) -> Exit | None:
        """A new job on the same node finds the claim there, and the result if there is one."""
        self._ended_jobs += 1
        if self._ended_jobs > _MOST_ENDED_JOBS:
            return _refusal(ended.failure or f"its job keeps ending on {ended.node_name}")
        await nomad.stop(self._ticket.job_id)
        return None

    async def _bear_absence(self, nomad: Nomad) -> Exit | None:
        """The clock runs only while Nomad itself says that the node is away."""
        ticket, now = self._ticket, time.monotonic()
        self._absent_since = self._absent_since or now
        if now - self._absent_since < self._pool.give_up_after_secs:
            await self._waiting(f"{self._node_name} is out of reach")
        elif ticket.place:
            return Exit(ending=ExitReason.LOST)
        else:  # Nothing has run, so it may as well go elsewhere.
            await nomad.stop(ticket.job_id)
            ticket.notes.disown_copy(ticket.passage.pool)
        return None

    async def _converse(self, nomad: Nomad, allocation: Allocation) -> None:
        if self._ticket.place is None:
            self._ticket = await asyncio.to_thread(
                self._ticket.placed_on, allocation.node_id, allocation.node_name
            )
        async with nomad.exec(allocation.id, program().link(self._pool)) as channel:
            conversation = Conversation(self._ticket, channel, self._on_frame, self._tell)
            record = await first_of(
                conversation.until_exit(self._pool.save_every_secs), self._watch(nomad, allocation)
            )
            crash_point("remote: ended")
            await self._conclude(record)
            crash_point("remote: recorded")
            await conversation.part()

    async def _watch(self, nomad: Nomad, allocation: Allocation) -> NoReturn:
        """A link to a machine that has lost its power does not close. It only goes quiet."""
        pause = max(1, min(30, self._pool.give_up_after_secs / 2))
        while True:
            await asyncio.sleep(pause)
            if time.monotonic() - self._heard_at > pause:
                found = await nomad.allocations(allocation.job_id)
                if allocation.id not in (it.id for it in found if it.client_status == "running"):
                    raise ClusterError(f"{allocation.node_name} is out of reach")

    async def _stopped_in_vain(self) -> Exit:
        """A stop does not wait for a worker that cannot be reached. Its job is stopped later."""
        while not (self._ticket.folder / "stop").exists():
            await pause_between_looks(0.2)
        asked_at = time.monotonic()
        while self._ticket.place:
            if time.monotonic() - max(asked_at, self._heard_at) > _STOP_PATIENCE_SECONDS:
                break
            await asyncio.sleep(0.2)
        return Exit(ending=ExitReason.STOPPED)

    async def _conclude(self, record: Exit, *, disown: bool = False) -> None:
        ticket = self._ticket
        if (ticket.folder / "exit.json").exists():
            return
        if record.ending is ExitReason.STOPPED and not (ticket.folder / "stop").exists():
            record = Exit(ending=ExitReason.LOST)  # By Nomad, as when a node is drained.
        if record.refusal:
            where = f"{self._node_name} of " * bool(ticket.place) + f"pool '{ticket.passage.pool}'"
            record = record.but(refusal=f"Cannot run on {where}: {one_line(record.refusal, 600)}")

        def write() -> None:
            spent_jobs.note(ticket)
            Cargo(ticket).conclude(record)
            if disown and ticket.place and ticket.place.worktree == ticket.notes.name:
                ticket.notes.disown_copy(ticket.passage.pool)
            elif ticket.place and (ticket.notes.preparation.setup or {}).get("inputs"):
                create_privately(self._warm_nodes / ticket.place.node)

        await asyncio.to_thread(write)

    @property
    def _warm_nodes(self) -> Path:
        """Has a file for each node on which this repository has been set up, to be kept."""
        return self._ticket.home.warm_nodes / Cargo(self._ticket).repository

    @property
    def _node_name(self) -> str:
        return self._ticket.place.node_name if self._ticket.place else "the worker with its files"

    def _on_frame(self) -> None:
        self._heard_at, self._absent_since = time.monotonic(), None

    async def _waiting(self, reason: str) -> None:
        await self._tell(f"waiting for pool '{self._ticket.passage.pool}': {reason}")

    async def _pause(self) -> None:
        """The longer nothing has happened, the less often Nomad is asked."""
        if not (self._ticket.folder / "exit.json").exists():
            quiet = time.monotonic() - self._heard_at
            await asyncio.sleep(min(max(quiet / 8, _SHORTEST_PAUSE), _LONGEST_PAUSE))


def _refusal(why: str) -> Exit:
    return Exit(ending=ExitReason.LOST, refusal=why)


async def _takes_work(nomad: Nomad, node: str) -> bool:
    return any(it.id == node and it.takes_work for it in await nomad.nodes())


_clients: dict[tuple[object, str], Nomad] = {}
_users = Counter[tuple[object, str]]()


@asynccontextmanager
async def _client(pool: Pool) -> AsyncIterator[Nomad]:
    """Shared, because Nomad allows one address only so many connections."""
    key = asyncio.get_running_loop(), pool.to_text()
    nomad = _clients.setdefault(key, Nomad(pool))
    _users[key] += 1
    try:
        yield nomad
    finally:
        _users[key] -= 1
        if not _users[key]:
            del _users[key], _clients[key]
            await nomad.close()
