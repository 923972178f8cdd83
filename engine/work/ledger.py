"""The queue's side of its bargain with the engine's core."""

from collections.abc import Mapping
from functools import partial

from engine.core import StepContext
from engine.work import admission, lifecycle, transitions
from engine.work.admission import WorkRoot
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHooks
from stores import events, times
from stores.database import Tx
from stores.dispatch import chains, steps
from stores.dispatch.chains import Chain
from stores.dispatch.steps import StepState
from stores.events import Event, Throttle
from stores.store import Store
from stores.work import items, runs
from stores.work.items import DRY_RUN, ItemFilter, Section, Settlement, State, WorkItem
from stores.work.source import Source


class WorkLedger:
    def __init__(self, store: Store, roots: Mapping[str, WorkRoot], hooks: WorkHooks) -> None:
        self.hooks = hooks
        self._store = store
        self._roots = roots

    def admit(self, tx: Tx, event: Event, within_item: bool) -> bool:
        root = self._roots.get(event.event_type)
        if root is None or (within_item and not root.independent):
            return False
        admission.admit(tx, event, root.ticket(event), Conditions.of(self._store), self.hooks)
        return True

    def park(self, tx: Tx, item_id: str, reason: str) -> None:
        lifecycle.change(tx, item_id, partial(transitions.park, reason=reason))

    def chain_ended(self, tx: Tx, chain: Chain) -> None:
        """Free the item's slot, settling it first if none of its blocks did."""
        item = items.with_root(tx, chain.id)
        if item is None:
            return
        if item.state is State.RUNNING:
            _settle(tx, item, chain)
        elif not chain.success and _landed_after_repair(tx, item, chain):
            chains.save(tx, chain.but(success=True))
        lifecycle.change(tx, item.id, lambda it: it.but(execution_completed=True))
        for hook in self.hooks:
            hook.ended(tx, items.get(tx, item.id), self._store)


def hooks_of(step: StepContext) -> WorkHooks:
    """A step that a script runs outside the queue has none."""
    return step.ledger.hooks if isinstance(step.ledger, WorkLedger) else ()


def _landed_after_repair(tx: Tx, item: WorkItem, chain: Chain) -> bool:
    """With no step failing since, so that those which did fail were mended."""
    run = runs.find(tx, item.id)
    if item.state is not State.LANDED or chain.interrupted or not (run and run.repairs):
        return False
    failed = (it for it in steps.started_in(tx, chain.id) if it.state is StepState.FAILED)
    return all(it.started_at and it.started_at <= run.repairs[-1].at for it in failed)


def _settle(tx: Tx, item: WorkItem, chain: Chain) -> None:
    settlement = None if chain.interrupted else item.settles_as
    settlement = settlement or _by_its_steps(tx, chain)
    state, reason = settlement.state, settlement.reason
    dry_run, now = events.get(tx, chain.id).throttle is Throttle.DRY_RUN, times.now()
    if dry_run and state is State.LANDED:
        reason = DRY_RUN
    chains.save(tx, chain.but(success=state is State.LANDED))  # A retry may have mended a step.
    lifecycle.change(
        tx, item.id, lambda it: transitions.settle(it, state, reason, it.disposition, now)
    )
    if state is State.LANDED and not dry_run:
        for earlier in open_attempts(tx, item):
            succeeded = partial(
                transitions.supersede,
                reason=f"superseded by {item.id}",
                disposition=earlier.outcome,
                now=now,
            )
            lifecycle.change(tx, earlier.id, succeeded)


def _by_its_steps(tx: Tx, chain: Chain) -> Settlement:
    ran = steps.started_in(tx, chain.id)
    if chain.success:
        return Settlement(state=State.LANDED, reason=ran[-1].summary if ran else "done")
    faults = dict.fromkeys(step.summary for step in ran if step.state is StepState.FAILED)
    return Settlement(state=State.FAILED, reason="; then ".join(faults))


def open_attempts(tx: Tx, item: WorkItem) -> list[WorkItem]:
    """What this item resumes or continues, however far back, and other tries at the same."""
    found = {item.id: item}
    links = [item.resumes, *item.continues]
    while links:
        id_ = links.pop()
        if id_ and id_ not in found and (linked := items.find(tx, id_)):
            found[id_] = linked
            source = ItemFilter(source=Source.of_item(id_))
            tries = (
                it.id for it in items.in_section(tx, Section.OPEN, source) if it.resumes == id_
            )
            links += [linked.resumes, linked.candidate_of, *linked.continues, *tries]
    return [it for it in found.values() if it is not item and it.state.section is Section.OPEN]
