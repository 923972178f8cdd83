"""An initiative as the Rust Foundry wrote it, put into the shape that this one keeps. Pure."""

from collections.abc import Callable, Iterator, Sequence

from engine.formations.missions.initiative_state.questions import id_of
from engine.formations.missions.initiative_state.snapshots import LANDED
from stores.missions.initiatives import IntentState
from stores.record import Json

_IN_FLIGHT = ("steering", "pending_actions", "reservations", "work_admissions")
_REBUILT = ("pairing_base_cycles",)
_TRACKER_STATES = {
    **dict.fromkeys(["create", "update", "delete"], IntentState.APPROVED),
    **dict.fromkeys(["created", "updated", "deleted", "reality"], IntentState.COMPLETED),
}


def translated(old: Json, members_questions: Sequence[str], lose: Callable[[str], None]) -> Json:
    """`lose` hears the name of each part that has no place here, or that is of no known shape."""
    members, gates = old.get("members", []), old.get("done_evidence", [])

    def each(change: Callable[[Json], object]) -> Callable[[list[Json]], list[object]]:
        return lambda entries: [change(entry) for entry in entries]

    def without(part: str, entry: Json, *keys: str) -> Json:
        for key in filter(entry.get, keys):
            lose(f"{part}.{key}")
        return entry

    asked = each(lambda it: _question(it, members_questions))
    changes: dict[str, Callable[..., object]] = {
        "members": each(_member),
        "holds": lambda holds: [*holds, *_waits_of(members)],
        "open_questions": asked,
        "deferred_questions": asked,
        "owner_decisions": each(lambda it: it | {"for_all": not it.get("members")}),
        "intent_revision": lambda revision: revision or None,
        "close_proposals": each(
            lambda it: without("close_proposals", it, "evidence")["intent_ref"]
        ),
        "integration_results": each(lambda it: _result(it, gates)),
        "completion_proposal": lambda it: _proposal(it, old.get("close_proposals", [])),
        "completion_confirmation": lambda it: {k: it[k] for k in it if k != "proposal_id"},
        "completion_receipts": each(_receipt),
    }
    new: Json = {}
    for key, value in (old | {"holds": old.get("holds", [])}).items():
        if key in _IN_FLIGHT and value:
            lose(key)
        elif key not in (*_IN_FLIGHT, *_REBUILT):
            try:
                new[key] = changes[key](value) if key in changes else value
            except (LookupError, TypeError, AttributeError):
                new[key] = value  # Validation says what is wrong with it.
    return new


def _member(old: Json) -> Json:
    split = (name.partition(":") for name in old.get("after", []))
    new = old | {"after": [name for name, _, milestone in split if milestone in ("", LANDED)]}
    if (state := old.get("intent_state")) is None:
        return new
    stands = _TRACKER_STATES.get(state, IntentState.WITHDRAWN)
    return new | {"intent_state": stands, "removes": state in ("delete", "deleted")}


def _waits_of(members: list[Json]) -> Iterator[Json]:
    """There, a member could come after another's milestone. Here that is a hold."""
    for member in members:
        after = member.get("after", [])
        if until := [it for it in after if it.partition(":")[2] not in ("", LANDED)]:
            reason = "it comes after that milestone"
            yield {"member": member["name"], "until": until, "reason": reason, "owner": True}


def _question(old: Json, members_questions: Sequence[str]) -> Json:
    """One that a member asks lasts while the member is escalated. The rest stand alone."""
    new = {key: value for key, value in old.items() if key != "from_members"}
    if old.get("from_members") or id_of(old["question"]) in members_questions:
        return new | {"id": id_of(old["question"])}
    return new | {"asked_of": old.get("members", [])}


def _commits(snapshot: Json) -> dict[str, str]:
    """A checkout with edits in it was no commit, so nothing is taken as checked there."""
    return {
        it["project"]: it["head"].strip()
        for it in snapshot["repositories"]
        if not (it.get("status", "") + it.get("diff", "")).strip()
    }


def _result(old: Json, gates: list[Json]) -> Json:
    """It names the machine that ran it, even for a gate that names none."""
    gate = gates[old["gate_index"]] if old["gate_index"] < len(gates) else old
    return {
        "command": old["command"],
        "host": gate.get("host"),
        "passed": old["passed"],
        "commits": _commits(old["snapshot"]),
        "output": old["report"],
        "logs": old["artifacts"],
        "checked_at": old["recorded_at"],
    }


def _proposal(old: Json, close_proposals: list[Json]) -> Json:
    refs = [it["intent_ref"] for it in close_proposals]
    return {
        "steer_id": old["id"],
        "proposed_at": old["proposed_at"],
        "commits": _commits(old["snapshot"]),
        "reviews": old["reviews"],
        "policy": old["snapshot"]["policy_hash"],
        "closes": sorted(refs, key=lambda ref: ref.startswith("et:goal:")),  # A goal closes last.
    }


def _receipt(old: Json) -> Json:
    return {"intent_ref": old["intent_ref"], "state": "closed", "closed_at": old["completed_at"]}
