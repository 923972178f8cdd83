"""What the steering agent is shown. Whatever can grow without end is bounded."""

import json
from collections.abc import Sequence

from engine.core import StepContext
from engine.formations.missions.initiative_state.eligibility import eligibility
from engine.formations.missions.initiative_state.snapshots import Snapshot
from engine.formations.missions.initiatives.payloads import InitiativeSurveyed
from engine.gateways.git import Worktree
from stores.database import Tx
from stores.missions import initiatives
from stores.missions.findings import Finding
from stores.missions.initiatives import Member
from stores.record import Json
from stores.text import keep_end, one_line, shorten, storable
from stores.work import items

_RECENT = 8
_MOST_FINDINGS = 16


async def compose(
    step: StepContext, snapshot: Snapshot, survey: InitiativeSurveyed, copies: Sequence[Worktree]
) -> str:
    initiative = snapshot.initiative
    packet = {
        "pinned_member": survey.wake.member,
        "eligibility": eligibility(snapshot).to_json(),
        "awaiting_audit": [it.intent_ref for it in initiative.members if it.awaits_audit],
        "budget": initiative.budget.to_json() | {"cycles_left": snapshot.cycles_left},
        "review_statements": initiative.statements,
        "members": [_member(snapshot, member) for member in initiative.members],
        "milestones": [each.to_json() for each in initiative.milestones],
        "open_questions": [each.to_json() for each in initiative.open_questions],
        "owner_decisions": [each.to_json() for each in initiative.owner_decisions],
        "findings": [*map(_finding, snapshot.findings[:_MOST_FINDINGS])],
        "integration_skipped": survey.integration_skipped,
        "integration": [_gate(snapshot, survey, n) for n in range(len(initiative.gates))],
        "trunks": {copy.path.name: await _recent(copy) for copy in copies},
        **await step.read(lambda tx: _history(tx, snapshot)),
    }
    lines = (
        f" {json.dumps(key)}: {json.dumps(it, ensure_ascii=False)}" for key, it in packet.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}"


def _member(snapshot: Snapshot, member: Member) -> Json:
    said = member.model_dump(
        include={"kind", "name", "after", "intent_ref", "description"}, exclude_none=True
    )
    if campaign := snapshot.campaigns.get(member.name):
        said |= campaign.model_dump(
            include={"project", "status", "cycles_completed", "cycles_landed"}
        )
        said["mission"] = shorten(campaign.mission, 600)
        for last in campaign.objective_history[-1:]:
            result = last.outcome and one_line(last.outcome.to_text(), 600)
            said["last_cycle"] = {"objective": one_line(last.objective, 300), "result": result}
    return said


def _finding(finding: Finding) -> Json:
    return finding.model_dump(include={"id", "kind", "to"}) | {
        "text": shorten(finding.text, 1000),
        "consumed_by": [each.member for each in finding.consumed_by],
    }


def _gate(snapshot: Snapshot, survey: InitiativeSurveyed, number: int) -> Json:
    gate = snapshot.initiative.gates[number]
    said = {"command": gate.command, "host": gate.host, "required": gate.is_required}
    if (result := snapshot.initiative.result_of(gate)) is None:
        return said | {"passed": None}
    return said | {
        "passed": result.passed,
        "on_current_trunks": result.commits == survey.commits,
        "output": keep_end(result.output, 1500),
    }


async def _recent(copy: Worktree) -> list[str]:
    log = await copy.git.read("log", f"-{_RECENT}", "--format=%h %s", "HEAD", "--")
    return [shorten(line, 110) for line in storable(log).split("\n")]


def _history(tx: Tx, snapshot: Snapshot) -> Json:
    initiative = snapshot.initiative
    tasks = [
        (it.member, items.find(tx, it.work_item)) for it in initiative.task_dispatches[-_RECENT:]
    ]
    return {
        "tasks": [
            {"member": member, "project": item.project, "state": item.state}
            | {"objective": one_line(item.objective, 200), "reason": one_line(item.reason, 300)}
            for member, item in tasks
            if item
        ],
        "earlier_steering": [
            f"{each.outcome}: {one_line(each.text, 300)}"
            for each in initiatives.steerings(tx, initiative.name, _RECENT)
        ],
    }
