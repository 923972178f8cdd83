"""A sensible steering agent. It decides from its prompt, where members are named PROJECT-WHAT."""

import json
import sys
from pathlib import Path


def packet_of(prompt):
    return json.loads(prompt.partition("```json\n")[2].partition("\n```")[0])


def audit(ref):
    name = ref.rpartition(":")[2]
    project = name.partition("-")[0]
    found = Path(project, name).exists()
    return {
        "intent_ref": ref,
        "classification": "realised" if found else "absent",
        "project": project,
        "paths": [name if found else "README.md"],
    }


def action(packet, realised):
    options, members = packet["eligibility"], [each["name"] for each in packet["members"]]
    for name in options["eligible"]:
        if name not in realised:
            return {"decision": "advance", "member": name, "project": name.partition("-")[0]}
    blocked = {why for name, why in options["blocked"].items() if name not in realised}
    if blocked - {"completed", "realised", "withdrawn"} or packet["integration_skipped"]:
        return {"decision": "wait", "reason": "Nothing can start."}
    for gate in packet["integration"]:
        if gate["required"] and not gate["passed"] and "portal-repair" not in members:
            evidence = [{"kind": "review", "statement": "The portal reaches the API."}]
            campaign = {"name": "portal-repair", "project": "portal", "mission": gate["output"]}
            return {"decision": "stage", "campaign": campaign | {"done_evidence": evidence}}
    reviews = [
        {"statement": statement, "affirmed": True, "evidence": ["portal/README.md"]}
        for statement in packet["review_statements"]
    ]
    return {"decision": "done", "reviews": reviews}


if __name__ == "__main__":
    shown = packet_of(Path(sys.argv[1]).read_text())
    audits = [audit(ref) for ref in shown["awaiting_audit"]]
    done = [it["paths"][0] for it in audits if it["classification"] == "realised"]
    print(json.dumps({"action": action(shown, done), "audits": audits}))
