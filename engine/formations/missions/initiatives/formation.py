"""Acting on the owner's confirmation.

Each step checks the evidence afresh and then changes one thing, so every change to the tracker has
its receipt committed before the next is tried.
"""

from functools import partial
from typing import TypeAlias

from engine.core import Mutator, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.missions.initiative_state import ledger, snapshots, transitions
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.formations.missions.initiatives import applying, completion
from engine.formations.missions.initiatives.integration_gate import moved, trunks
from engine.formations.missions.initiatives.intent import following
from engine.formations.missions.initiatives.payloads import (
    InitiativeCompletionConfirmed,
    InitiativeIntentClosed,
)
from engine.formations.missions.initiatives.steering import SteerInitiative
from engine.formations.missions.initiatives.survey import SurveyInitiative, projects_of, read_intent
from engine.formations.missions.initiatives.wakes import InitiativeAdvanceRequested
from engine.gateways.trackers import tracker_for
from engine.work.lifecycle import will_settle
from stores import times
from stores.database import Tx
from stores.errors import Refused
from stores.missions import initiatives
from stores.missions.campaigns import CampaignStatus
from stores.missions.initiatives import Initiative, Receipt
from stores.missions.steering import Wake
from stores.work.items import State

Trigger: TypeAlias = InitiativeCompletionConfirmed | InitiativeIntentClosed

_POLICY_CHANGED = "the intent, a decision or a member has changed"


class CloseInitiative(Mutator[Trigger]):
    name = "Close Initiative"
    needs_item = True

    async def run(self, payload: Trigger, step: StepContext) -> Outcome:
        name = payload.initiative
        snapshot = await step.read(partial(snapshots.read, name=name))
        initiative = snapshot.initiative
        if why := await step.journal.once("check", str, partial(_why_not, step, snapshot)):
            return _lapsed(step, name, why)
        if initiative.derive_source and (ref := initiative.next_to_close):
            await step.pass_point_of_no_return()  # Or a stop could lose the receipt.
            tracker = await tracker_for(step.home, initiative.derive_source)
            state = await step.journal.once(
                "close", str, partial(tracker.close, ref, step.processes)
            )
            receipt = Receipt(intent_ref=ref, state=state, closed_at=times.now())
            closed = InitiativeIntentClosed(initiative=name, intent_ref=ref, state=state)
            keep = partial(ledger.change, name=name, transition=partial(_with_receipt, receipt))
            return Outcome(f"{ref} is {state}", [closed], changes=[keep])

        def complete(tx: Tx) -> None:
            confirmation = initiatives.get(tx, name).completion_confirmation
            if confirmation is None:
                raise Refused(_POLICY_CHANGED)
            applying.end(tx, name, CampaignStatus.COMPLETED, confirmation.reason, step.place)

        lapsed = _lapsed(step, name, _POLICY_CHANGED)
        return Outcome(f"{name} is completed", changes=[complete], otherwise=lapsed)

    def simulate(self, payload: Trigger, step: StepContext) -> Outcome:
        return Outcome(f"would close {payload.initiative}")


async def _why_not(step: StepContext, snapshot: Snapshot) -> str:
    """Empty if the proposal still stands."""
    initiative = snapshot.initiative
    proposal = initiative.completion_proposal
    if proposal is None or initiative.completion_confirmation is None:
        return _POLICY_CHANGED
    now = await trunks(step.home, projects_of(step, initiative), fetch=True)
    if intent := await read_intent(step, initiative):
        snapshot = snapshot.but(**dict(following(initiative, intent, ())))
    if snapshot.policy != proposal.policy:
        return _POLICY_CHANGED
    return moved(proposal.commits, now) or next(completion.obstacles(snapshot, now), "")


def _lapsed(step: StepContext, name: str, why: str) -> Outcome:
    def reassess(snapshot: Snapshot) -> Initiative:
        dropped = transitions.without_proposal(snapshot.initiative)
        return transitions.woken(dropped, Wake(trigger_id=step.event.id))

    reason = f"the proposal has lapsed: {why}. A new assessment follows"
    drop = partial(ledger.change, name=name, transition=reassess)
    return Outcome(
        reason, success=False, changes=[drop, will_settle(step, State.CANCELLED, reason)]
    )


def _with_receipt(receipt: Receipt, snapshot: Snapshot) -> Initiative:
    others = (
        it for it in snapshot.initiative.completion_receipts if it.intent_ref != receipt.intent_ref
    )
    return snapshot.initiative.but(completion_receipts=(*others, receipt))


INITIATIVES = Formation(
    blocks=[SurveyInitiative(), SteerInitiative(), CloseInitiative()],
    span_openers=[InitiativeAdvanceRequested],
)
