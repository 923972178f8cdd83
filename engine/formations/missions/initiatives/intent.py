"""Keeping an initiative's members in step with its tracker. Pure.

A member is never removed, so its findings and its cycles stay on record whatever the tracker does.
"""

from collections.abc import Collection, Iterator
from itertools import count

from engine.formations.missions.initiative_state import transitions
from engine.gateways.trackers import Intent, Piece
from stores.missions.initiatives import Initiative, IntentState, Member, SharedEvidence
from stores.text import digest

APPROVED, WITHDRAWN = IntentState.APPROVED, IntentState.WITHDRAWN


def following(
    initiative: Initiative, intent: Intent, campaign_names: Collection[str]
) -> Initiative:
    pieces = {piece.ref: piece for piece in intent.pieces}
    for member in initiative.members:
        if member.intent_ref and member.intent_state != WITHDRAWN:
            initiative = _update(initiative, member, pieces.get(member.intent_ref))
    for piece in intent.pieces:
        known = initiative.member_for(piece.ref)
        if piece.state is APPROVED and (known is None or known.intent_state == WITHDRAWN):
            taken = {*campaign_names, *(member.name for member in initiative.members)}
            initiative = transitions.with_member(initiative, _candidate(piece, taken))
    wanted = {
        it.intent_ref: it for it in initiative.members if it.intent_state not in (None, WITHDRAWN)
    }

    def ordered(member: Member) -> Member:
        earlier = pieces[str(member.intent_ref)].after if member in wanted.values() else ()
        after = tuple(wanted[ref].name for ref in earlier if ref in wanted)
        return member.but(after=after) if member.intent_ref else member

    said = dict.fromkeys([*intent.criteria, *(str(it.description) for it in wanted.values())])
    return initiative.but(
        outcome=intent.outcome,
        members=tuple(map(ordered, initiative.members)),
        intent_refs=(*filter(None, wanted), *intent.refs),
        done_evidence=(
            *(SharedEvidence(kind="review", statement=statement) for statement in said),
            *initiative.gates,
        ),
        # Blind to closing, or each piece that the owner's confirmation closed would undo it.
        intent_revision=digest(repr([intent.outcome, *wanted, *said])),
    )


def _update(initiative: Initiative, member: Member, piece: Piece | None) -> Initiative:
    """Intent that has turned into other work, such as its own removal, gets a new member."""
    reopened = member.intent_state == IntentState.COMPLETED and piece and piece.state is APPROVED
    if piece is None or piece.removes != member.removes or reopened:
        changed = member.but(intent_state=WITHDRAWN)
    else:
        changed = member.but(intent_state=piece.state, description=piece.description)
    if changed.intent_state == WITHDRAWN or changed.description != member.description:
        changed = changed.but(audit_finding_id=None)
        kept = tuple(ref for ref in initiative.close_proposals if ref != member.intent_ref)
        initiative = initiative.but(close_proposals=kept)
    return transitions.with_member(initiative, changed)


def _candidate(piece: Piece, taken: Collection[str]) -> Member:
    def names() -> Iterator[str]:
        yield piece.name
        yield from (f"{piece.name}-{number}" for number in count(2))

    return Member(
        kind="candidate",
        name=next(name for name in names() if name not in taken),
        intent_ref=piece.ref,
        description=piece.description,
        intent_state=APPROVED,
        removes=piece.removes,
    )
