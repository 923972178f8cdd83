"""A home as the Rust Foundry writes it."""

import json

TRACE = "trc_0b1f6c2e-8f3a-4d57-9a44-2f6f1c9d7e10"
AT = "2026-03-04T05:06:07.123456789Z"
EVIDENCE = [{"kind": "gate", "command": "true", "required": True}]


def item_id(number):
    return f"wi_{number:024x}"


def event(number, event_type, payload=None, **envelope):
    at = f"2026-03-04T05:{number // 60 % 60:02}:{number % 60:02}.123456789Z"
    return {
        "id": f"evt_{number:024x}",
        "event_type": event_type,
        "project": "app",
        "occurred_at": at,
        "recorded_at": at,
        "throttle": "full",
        **envelope,
        "payload": payload or {},
    }


def request(number, prompt, **payload):
    asked = {"project": "app", "workflow": "prompt", "prompt": prompt, **payload}
    return event(number, "execution_requested", asked, trace_id=f"{number:032x}")


def item(number, state, **fields):
    started = {} if state in ("submitted", "queued", "held") else {"started_at": AT}
    return {
        "id": item_id(number),
        "project": "app",
        "objective": f"Objective {number}",
        "kind": "task",
        "lane": "interactive",
        "origin": "foundry task",
        "submitted_at": AT,
        "state": state,
        "reason": "as it was",
        "execution_completed": False,
        **started,
        **fields,
    }


def campaign(name, status, **fields):
    return {
        "name": name,
        "project": "app",
        "mission": "Be good",
        "done_evidence": EVIDENCE,
        "status": status,
        "cycles_completed": 1,
        "cycles_landed": 0,
        "authorized_by": "Ada",
        "budget": {"max_cycles": 5, "stages": {"formation_seconds": 600}},
        "agent_provider": "scripted",
        "providers": {},
        "last_run_event_id": None,
        **fields,
    }


def initiative(name, **fields):
    member = {"kind": "campaign", "name": "adopt", "after": []}
    unset = ("brief", "derive_source", "steering", "recovery", "completion_proposal")
    empty = ("holds", "pending_actions", "reservations", "work_admissions", "close_proposals")
    steered = {"id": "evt_1_steer", "prompt": "Steer", "provider": "codex", "recorded_at": AT}
    return {
        "name": name,
        "outcome": "Ship it",
        "projects": ["app"],
        "done_evidence": EVIDENCE,
        "status": "active",
        "created_at": AT,
        "pairing_base_cycles": 0,
        "intent_revision": "",
        "members": [member | dict.fromkeys(["intent_ref", "description", "intent_state"])],
        "steering_history": [steered | {"decision": {"decision": "wait", "reason": "Not yet"}}],
        **dict.fromkeys(unset),
        **{key: [] for key in empty},
        **fields,
    }


def write_home(folder, items=(), events=(), settings=None, **missions):
    """An event that is bytes is written as it is."""
    files = {
        "work-items.json": {"version": 1, "items": list(items)},
        "campaigns.json": {"version": 1, "campaigns": [], **missions},
        **(settings or {}),
    }
    (folder / "events").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    with (folder / "events/2026-03.jsonl").open("wb") as log:
        for each in events:
            log.write(each if isinstance(each, bytes) else json.dumps(each).encode() + b"\n")
    return folder


def execution(block, trigger, *emitted, **fields):
    return {
        "block_name": block,
        "trigger_event_id": trigger["id"],
        "success": True,
        "summary": f"{block} ran",
        "emitted_event_ids": [each["id"] for each in emitted],
        "duration_ms": 400,
        "raw_output": None,
        "exit_code": None,
        "trigger_payload": trigger["payload"],
        "emitted_payloads": [each["payload"] for each in emitted],
        "audit_artifacts": [],
        **fields,
    }


def write_trace(folder, events, executions):
    path = folder / "2026-03-04" / f"{events[0]['id']}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    whole = {"events": events, "block_executions": executions, "total_duration_ms": 2000}
    path.write_text(json.dumps(whole, indent=2))
    return path


def proposed_as_done(name, commit, **fields):
    """An initiative whose gate has passed on that commit, and which waits for its owner."""
    repository = {"project": "app", "root": "/srv/app", "registry": "{}", "status": "", "diff": ""}
    repository |= dict.fromkeys(["trunk", "head"], f"{commit}\n")
    snapshot = {"repositories": [repository], "intent_revision": "", "policy_hash": "ab" * 32}
    result = {"id": "evt_1_steer_gate_0", "gate_index": 0, "host": "ops-01", "command": "true"}
    result |= {"snapshot": snapshot, "passed": True, "exit_code": 0, "report": "All good"}
    proposal = {"id": "evt_1_steer", "snapshot": snapshot, "reviews": [], "proposed_at": AT}
    return initiative(
        name,
        status="escalated",
        authorized_by="Ada",
        integration_results=[result | {"artifacts": [], "recorded_at": AT}],
        completion_proposal=proposal,
        **fields,
    )


def recovery(resolution=None):
    fields = {"id": "rec_1", "kind": "access_unavailable", "detail": "No token for the staging API"}
    return fields | {"recorded_at": AT, "resolution": resolution}
