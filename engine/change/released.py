"""The policy of a change that was begun by a release which stored none."""

from stores import events
from stores.database import Tx
from stores.events import Event
from stores.work.change_policy import Approval, ChangePolicy, Preflight, Stage
from stores.work.items import WorkItem

_CHECKED: dict[str, object] = {"after_green_gates": Stage.CHECK}
_RULES: dict[str, dict[str, object]] = {
    "task": {
        "after_green_gates": Stage.REVIEW,
        "after_red_gates": Stage.REVIEW,
        "ends_with_verdict": True,
    },
    "owner": {"approval": Approval.GIVEN, "ends_with_verdict": True},
    "validate": {"preflight": Preflight.ONLY},
    "iterate": {"preflight": Preflight.FIRST, "retries": 3},
    "maintain": _CHECKED | {"retries": 3},
    "release": _CHECKED,
    "remediate": _CHECKED,
    "auto_fix": {"after_red_gates": Stage.CHECK},
}


def released_policy(tx: Tx, item: WorkItem, event: Event) -> ChangePolicy:
    """It went by the `workflow` of the nearest event that led to this one."""
    root = events.get(tx, item.root_event_id)
    while "workflow" not in event.payload and event.causation_id and event.id != root.id:
        event = events.get(tx, event.causation_id)
    declared = root.event_type == "workflow_requested"  # There, the key names a file.
    workflow = "task" if declared else event.payload.get("workflow", "")
    policy = ChangePolicy(workflow=workflow).but(**_RULES.get(workflow, {}))
    return policy.but(
        needs_proof=item.cycle is not None,
        lands_in_part=not root.payload.get("onto"),
        approval=Approval.NEEDED if root.payload.get("no_land") else policy.approval,
    )
