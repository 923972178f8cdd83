"""Taking in what steering found the code to hold already."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from engine.formations.initiative_state import transitions
from engine.formations.initiative_state.standing import Standing
from engine.formations.initiatives.staging import require_project
from stores.errors import Refused
from stores.finding import Audit, Finding, FindingKind, Origin
from stores.initiative import Initiative, IntentState
from stores.text import digest


def require_evidence(initiative: Initiative, audit: Audit, copies: Path) -> None:
    require_project(initiative, audit.project)
    root = (copies / audit.project).resolve()
    if not audit.paths:
        raise Refused(f"the audit of {audit.intent_ref} names no path that was checked")
    for path in audit.paths:
        target = root if "\0" in path else (root / path[:1024]).resolve()
        if root not in target.parents or not os.path.exists(target):
            raise Refused(f"the audit of {audit.intent_ref} cites '{path}', not in {audit.project}")


def audited(
    standing: Standing, audits: Sequence[Audit], origin: Origin
) -> tuple[Standing, list[Finding]]:
    """Realised intent needs no work, and is closed only when the owner confirms completion."""
    initiative, found = standing.initiative, []
    earlier = {each.id: each.audit for each in standing.findings}
    for ref, audit in {each.intent_ref: each for each in audits}.items():
        member = initiative.member_for(ref)
        if member is None:
            raise Refused(f"'{ref}' is not intent of this initiative")
        before = earlier.get(member.audit_finding_id or "")
        settled = member.kind == "campaign" or member.intent_state != IntentState.APPROVED
        if settled or (before and before.classification == audit.classification):
            continue
        finding = Finding.model_validate(
            {
                "id": f"fnd_audit_{digest(origin.id + ref)[:8]}",
                "initiative": initiative.name,
                "from": origin,
                "to": [member.name],
                "kind": FindingKind.EVIDENCE,
                "text": f"{member.name} is {audit.classification}. {audit.explanation}",
                "refs": [f"{audit.project}/{path}" for path in audit.paths],
                "audit": audit,
            }
        )
        found.append(finding)
        others = tuple(it for it in initiative.close_proposals if it != ref)
        initiative = transitions.with_member(initiative, member.but(audit_finding_id=finding.id))
        initiative = initiative.but(
            close_proposals=(*others, ref) if audit.classification == "realised" else others
        )
    return replace(standing, initiative=initiative), found
