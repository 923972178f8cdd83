"""Turning events into steps."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pydantic import ValidationError

from engine.core.block import Block
from engine.core.claim import Claim
from engine.core.context import Ledger
from engine.core.outcome import Emit
from engine.core.recording import consequence_of, new_span_id, record
from stores import events, times
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.events import Envelope, Event, Payload
from stores.record import Json


class Router:
    def __init__(
        self, blocks: Iterable[Block[Any]], span_openers: Collection[str], ledger: Ledger
    ) -> None:
        self.ledger = ledger
        self._span_openers = span_openers
        self._blocks: dict[str, Block[Any]] = {}
        self._sinks: dict[str, dict[str, type[Payload]]] = defaultdict(dict)
        for block in blocks:
            self._blocks |= dict.fromkeys((block.name, *block.former_names), block)
            for payload_type in block.sinks_on:
                self._sinks[payload_type.EVENT][block.name] = payload_type

    def block_named(self, name: str) -> Block[Any] | None:
        return self._blocks.get(name)

    def sinks(self, block: str, event_type: str) -> bool:
        found = self.block_named(block)
        return found is not None and found.name in self._sinks.get(event_type, {})

    def payload_for(self, block: str, event_type: str, payload: Json) -> Payload:
        return self._sinks[event_type][self._blocks[block].name].model_validate(payload)

    def payload_types(self, event_type: str) -> set[type[Payload]]:
        return set(self._sinks.get(event_type, {}).values())

    def begin(self, tx: Tx, root: Event, item_id: str | None = None) -> None:
        """Queue a root if it is a work item's, and otherwise start its chain."""
        if not self.ledger.admit(tx, root, within_item=item_id is not None):
            self.open_chain(tx, root, item_id)

    def open_chain(self, tx: Tx, root: Event, item_id: str | None) -> None:
        assert root.trace_id is not None
        chain = Chain(
            id=root.id,
            event_type=root.event_type,
            project=root.project,
            trace_id=root.trace_id,
            item_id=item_id,
            gather_id=root.gather_id,
            started_at=times.now(),
        )
        chains.save(tx, chain)
        self.route(tx, chain, [root])

    def emit(self, tx: Tx, claim: Claim, emits: Sequence[Payload | Emit]) -> None:
        emitted = [(emit, self.record_for(tx, claim, emit)) for emit in emits]
        ours = []
        for emit, event in emitted:
            within_item = claim.item is not None and not (isinstance(emit, Emit) and emit.queued)
            if not self.ledger.admit(tx, event, within_item):
                ours.append(event)
        self.route(tx, claim.chain, ours)

    def record_for(
        self, tx: Tx, claim: Claim, emit: Payload | Emit, gather_id: str | None = None
    ) -> Event:
        emit = emit if isinstance(emit, Emit) else Emit(emit)
        chosen = {"project": emit.project, "source": emit.source, "gather_id": gather_id}
        envelope = self.envelope_for(claim, emit.payload.EVENT)
        envelope = envelope.but(**{name: value for name, value in chosen.items() if value})
        return record(tx, emit.payload, envelope, claim.filing)

    def envelope_for(self, claim: Claim, event_type: str) -> Envelope:
        opened_by = claim.step.span_id if event_type in self._span_openers else None
        return consequence_of(claim.event, claim.event.id, opened_by)

    def route(self, tx: Tx, chain: Chain, emitted: Sequence[Event]) -> None:
        """Steps go onto the chain's stack last first, so they come off it in order."""
        for event in reversed(emitted):
            for name in reversed(self._sinks.get(event.event_type, {})):
                if self._accepts(tx, block := self._blocks[name], event, chain):
                    steps.add(tx, chain.id, event.id, name, new_span_id(), block.runs_last)

    def _accepts(self, tx: Tx, block: Block[Any], event: Event, chain: Chain) -> bool:
        if block.needs_item and chain.item_id is None:
            return False
        if block.needs_root and event.id != chain.id:
            return False
        if block.needs_in_root and block.needs_in_root not in events.get(tx, chain.id).payload:
            return False
        try:
            return block.accepts(self.payload_for(block.name, event.event_type, event.payload))
        except ValidationError:
            return True  # Its step then fails with the cause, where declining would hide it.
