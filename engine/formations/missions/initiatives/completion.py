"""What it takes to propose that an initiative is done. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from engine.formations.missions.initiative_state.snapshots import Snapshot
from stores.errors import Refused
from stores.missions.initiatives import CompletionProposal, IntentState, Review


def propose(
    snapshot: Snapshot,
    reviews: Sequence[Review],
    commits: Mapping[str, str],
    integration_skipped: str | None,
    steer_id: str,
    now: datetime,
) -> CompletionProposal:
    initiative = snapshot.initiative
    if integration_skipped:
        raise Refused(f"the trunks were not checked together: {integration_skipped}")
    for why in obstacles(snapshot, commits):
        raise Refused(why)
    given = {_plain(review.statement): review for review in reviews}
    for statement in initiative.statements:
        review = given.get(_plain(statement))
        if not (review and review.affirmed and any(map(str.strip, review.evidence))):
            raise Refused(f"not affirmed with evidence: {statement}")
    pieces = [it.intent_ref for it in initiative.members if it.intent_state == IntentState.APPROVED]
    return CompletionProposal(
        steer_id=steer_id,
        proposed_at=now,
        commits=dict(commits),
        reviews=tuple(given[_plain(it)].but(statement=it) for it in initiative.statements),
        policy=snapshot.policy,
        closes=(*filter(None, pieces), initiative.intent_refs[-1])
        if initiative.derive_source
        else (),
    )


def obstacles(snapshot: Snapshot, commits: Mapping[str, str]) -> Iterator[str]:
    """They stand in the way of the proposal, and of acting on it later."""
    initiative = snapshot.initiative
    if snapshot.active:
        yield f"work is in flight: {', '.join(snapshot.active)}"
    for question in initiative.open_questions:
        yield f"a question is open: {question.question}"
    if snapshot.unfinished_intent:
        yield f"intent is unfinished: {', '.join(snapshot.unfinished_intent)}"
    for gate in initiative.gates:
        result = initiative.result_of(gate)
        if gate.is_required and not (result and result.passed and result.commits == commits):
            yield f"`{gate.command}` has not passed on the current trunks"


def _plain(statement: str) -> str:
    return " ".join(statement.casefold().split()).rstrip(".")
