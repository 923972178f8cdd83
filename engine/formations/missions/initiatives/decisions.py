"""One decision of the owner's, reaching several members. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.missions.initiative_state import questions, transitions
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.work.transitions import answer_from
from stores.errors import NotFound, Refused
from stores.missions.campaigns import Campaign, OwnerDecision
from stores.missions.initiatives import Initiative, SharedDecision, SharedQuestion


@dataclass(frozen=True)
class OwnerRuling:
    text: str
    members: Sequence[str] = ()
    """If empty, all that can still act."""
    questions: Sequence[str] = ()
    """If empty, it answers whatever is open for those members."""
    add_cycles: int = 0
    answers: bool = True
    """False if it only sets a policy."""


def decide(
    snapshot: Snapshot, decision: OwnerRuling, now: datetime
) -> tuple[Initiative, dict[str, Campaign]]:
    initiative = snapshot.initiative
    transitions.require_open(initiative)
    transitions.require_able(snapshot, decision.members)
    budget = initiative.budget.but(max_cycles=initiative.budget.max_cycles + decision.add_cycles)
    cycles_left = snapshot.but(budget=budget).cycles_left
    if not cycles_left:
        raise Refused(
            f"initiative '{initiative.name}' has used {snapshot.cycles_used} of its"
            f" {budget.max_cycles} shared cycles. Authorize more with --add-cycles N."
        )
    reached = tuple(dict.fromkeys(decision.members or snapshot.can_act))
    closing = {each.id: each for each in _answered(initiative, decision, reached)}
    only = next(iter(closing.values())) if len(closing) == 1 else None
    made = OwnerDecision(
        decision=answer_from(decision.text, only.choices if only else ()),
        authorized_by=str(initiative.authorized_by),
        decided_at=now,
        question=only.question if only else None,
    )

    def share(campaign: Campaign) -> Campaign:
        own = questions.asked_by(campaign)
        if own and own.id in closing:
            answer = made.but(question=own.question)
            return campaign_transitions.take_answer(campaign, answer, cycles_left)
        return campaign.but(owner_decisions=(*campaign.owner_decisions, made))

    shared = SharedDecision(**dict(made), members=reached, for_all=not decision.members)
    decided = initiative.but(
        budget=budget,
        owner_decisions=(*initiative.owner_decisions, shared),
        open_questions=tuple(
            questions.answered(each, reached) if each.id in closing else each
            for each in initiative.open_questions
        ),
    )
    return decided, {name: share(it) for name, it in snapshot.campaigns.items() if name in reached}


def _answered(
    initiative: Initiative, decision: OwnerRuling, reached: Sequence[str]
) -> list[SharedQuestion]:
    """A question that still waits for a place has not been shown, so it must be asked for."""
    known = [*initiative.open_questions, *initiative.deferred_questions]
    if decision.questions or not decision.answers:
        return [_named(known, typed) for typed in decision.questions]
    if not decision.members:
        return list(initiative.open_questions)
    return [each for each in known if set(each.members) & set(reached)]


def _named(known: Sequence[SharedQuestion], typed: str) -> SharedQuestion:
    prefix = "q_" + typed.strip().lower().removeprefix("q_")
    matches = [each for each in known if each.id.startswith(prefix)]
    if len(matches) != 1:
        raise NotFound(f"'{typed}' names no one open question. It may have been answered.")
    return matches[0]
