"""An initiative in the protocol's shape, where that is not the shape of its record."""

from engine.control.initiatives.views import MemberView, Overview
from foundry_tui.rpc.calls import as_text
from foundry_tui.rpc.campaigns import campaign_fields, evidence_fields
from stores.missions.initiatives import CompletionProposal, Initiative, IntegrationResult
from stores.missions.steering import Steering
from stores.record import Json


def initiative_fields(seen: Overview) -> Json:
    initiative = seen.initiative
    stored, proposal = initiative.to_output(), initiative.completion_proposal
    confirmation = stored.get("completion_confirmation")
    return stored | {
        "members": [_member(initiative, each) for each in seen.members],
        "done_evidence": [*map(evidence_fields, initiative.done_evidence)],
        "steering": seen.in_flight and {"id": seen.in_flight.id},
        "steering_history": [*map(_steering, reversed(seen.history))],
        "steering_history_count": seen.steering_count,
        "close_proposals": [_close_proposal(initiative, it) for it in initiative.close_proposals],
        "integration_results": [_result(initiative, it) for it in initiative.integration_results],
        "completion_proposal": proposal and _proposal(proposal),
        "completion_confirmation": confirmation
        and confirmation
        | {
            "proposal_id": proposal and proposal.steer_id,
            "last_error": seen.failure and seen.failure.reason,
        },
        "completion_receipts": [
            each | {"completed_at": each["closed_at"]} for each in stored["completion_receipts"]
        ],
        "deferred_question_count": len(initiative.deferred_questions),
    }


def _member(initiative: Initiative, view: MemberView) -> Json:
    campaign, latest = view.campaign, view.latest
    dispatched = (it.project for it in initiative.task_dispatches if it.member == view.name)
    return view.member.to_output() | {
        "campaign": campaign and campaign_fields(campaign),
        "project": campaign.project if campaign else next(dispatched, None),
        "last_verdict": latest and latest.verdict,
        "reviewer_gaps": list(latest.gaps or ()) if latest else [],
    }


def _steering(steering: Steering) -> Json:
    return steering.to_output() | {
        "decision_json": as_text(steering.decision),
        "follow_up_of_json": steering.follow_up_of and steering.follow_up_of.to_text(),
    }


def _close_proposal(initiative: Initiative, intent_ref: str) -> Json:
    member = initiative.member_for(intent_ref)
    audit = member and member.audit_finding_id
    return {"intent_ref": intent_ref, "evidence": [audit] if audit else []}


def _result(initiative: Initiative, result: IntegrationResult) -> Json:
    stored = result.to_output()
    gates = [(it.command, it.host) for it in initiative.done_evidence]
    gate = (result.command, result.host)
    return stored | {
        "id": result.finding_id,
        "gate_index": gates.index(gate) if gate in gates else None,
        "snapshot": _snapshot(result.commits),
        "report": result.output,
        "artifacts": list(result.logs),
        "recorded_at": stored["checked_at"],
    }


def _proposal(proposal: CompletionProposal) -> Json:
    snapshot = _snapshot(proposal.commits) | {"policy_hash": proposal.policy}
    return proposal.to_output() | {"id": proposal.steer_id, "snapshot": snapshot}


def _snapshot(commits: dict[str, str]) -> Json:
    return {"repositories": [{"project": name, "head": head} for name, head in commits.items()]}
