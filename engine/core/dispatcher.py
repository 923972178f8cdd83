"""Running chains: one task each, one step at a time, one transaction a step."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from engine.core.claim import Claim, claim_next, put_back_running
from engine.core.conclusion import BlockFailure, conclude
from engine.core.context import StepContext, folder_of
from engine.core.outcome import Outcome, Wait, Waiting
from engine.core.retry import retry_commit, retry_write
from engine.core.router import Router
from engine.gateways.crash_points import crash_point, crash_scope
from engine.gateways.processes import end_all
from stores.database import Tx
from stores.dispatch import steps
from stores.store import Store

MOST_CRASHES = 5


@dataclass(frozen=True)
class _InHand:
    claim: Claim
    context: StepContext
    task: "asyncio.Task[Outcome | Wait]"


class Dispatcher:
    def __init__(self, store: Store, router: Router, on_chain_idle: Callable[[], None]) -> None:
        self._store = store
        self._router = router
        self._on_chain_idle = on_chain_idle
        self._chains: dict[str, asyncio.Task[None]] = {}
        self._in_hand: dict[str, _InHand] = {}

    @property
    def busy(self) -> bool:
        return bool(self._chains)

    async def clear_leftovers(self) -> None:
        """End the processes of steps that finished just before the last engine died."""
        pending = await self._store.db.read(steps.unfinished)
        wanted = {folder_of(self._store.home, step) for step in pending}
        for folder in set(self._store.home.steps.glob("*")) - wanted:
            await end_all(folder)

    def run(self, chain_ids: Iterable[str]) -> None:
        """Raises whatever broke a chain's task, which can only be a fault of the engine's own."""
        for chain_id, task in list(self._chains.items()):
            if task.done():
                self._chains.pop(chain_id).result()
        for chain_id in set(chain_ids) - self._chains.keys():
            task = self._chains[chain_id] = asyncio.create_task(self._run_chain(chain_id))
            task.add_done_callback(lambda _: self._on_chain_idle())

    def stop(self, item_ids: Iterable[str]) -> None:
        for item_id in item_ids:
            for held in self._in_hand.values():
                chain = held.claim.chain
                if chain.item_id == item_id and not (held.context.irrevocable or chain.interrupted):
                    held.task.cancel()

    async def close(self) -> None:
        """Leaves processes running and steps pending, for the next engine."""
        for task in self._chains.values():
            task.cancel()
        await asyncio.gather(*self._chains.values(), return_exceptions=True)
        self._chains.clear()
        await self._store.db.transaction(put_back_running)

    async def _run_chain(self, chain_id: str) -> None:
        claim = await retry_commit(self._store, partial(claim_next, chain_id=chain_id))
        while claim:
            step = claim.step
            with crash_scope(step.block):
                result = await self._perform(claim)
                crash_point("commit: before")
                over, claim = await retry_commit(self._store, partial(self._commit, claim, result))
                crash_point("commit: after")
            if over:
                await retry_write(partial(end_all, folder_of(self._store.home, step)))

    def _commit(
        self, claim: Claim, result: Outcome | Wait | BlockFailure, tx: Tx
    ) -> tuple[bool, Claim | None]:
        """Claiming the next step in the same transaction makes it one disk sync a step."""
        return conclude(tx, self._router, claim, result), claim_next(tx, claim.chain.id)

    async def _perform(self, claim: Claim) -> Outcome | Wait | BlockFailure:
        step, event = claim.step, claim.event
        block = self._router.block_named(step.block)
        if claim.must_stop:
            return BlockFailure("stopped")
        if block is None or not self._router.sinks(step.block, event.event_type):
            return BlockFailure(
                f"this version of Foundry has no block '{step.block}' for {event.event_type}"
            )
        if step.deaths >= MOST_CRASHES:
            return BlockFailure(f"the engine died {step.deaths} times running in '{step.block}'")
        try:
            payload = self._router.payload_for(step.block, event.event_type, event.payload)
        except ValidationError as error:
            return BlockFailure(
                f"the payload of {event.event_type} is not valid", output=str(error)
            )
        context = StepContext(self._store, claim, self._router.ledger)
        task = asyncio.create_task(retry_write(partial(block.perform, payload, context)))
        self._in_hand[claim.chain.id] = _InHand(claim, context, task)
        try:
            return await task
        except asyncio.CancelledError:
            if (this := asyncio.current_task()) and this.cancelling():
                raise
            return BlockFailure("stopped")
        except Waiting as waiting:
            return waiting.wait
        except Exception as error:
            return BlockFailure.of(error)
        finally:
            del self._in_hand[claim.chain.id]
