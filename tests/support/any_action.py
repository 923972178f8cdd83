"""A steering agent that answers at random."""

from tests.support.initiatives import STATEMENT

HELD = "portal-held"


def any_action(chance, packet):
    """Often allowed, so that the limits are reached, and often not."""
    names = [each["name"] for each in packet["members"]]
    member = chance.choice([*names, *packet["eligibility"]["eligible"] * 3, HELD, "nobody"])
    project, word = chance.choice(["api", "portal", "portal", "x"]), f"w{chance.randrange(9)}"
    evidence = [{"kind": "review", "statement": word}]
    campaign = {"name": word, "project": project, "mission": word, "done_evidence": evidence}
    until = chance.choice([[], [f"{chance.choice(names)}:landed"], ["nobody:landed"], ["x"]])
    kinds = [
        *[("advance", {"member": member})] * 5,
        ("advance", {"member": member, "project": project}),
        *[("dispatch", {"project": project, "objective": word})] * 2,
        ("dispatch", {"project": project, "objective": word, "member": member}),
        ("hold", {"member": member, "until": until, "reason": word}),
        ("relay", {"finding": {"id": word, "text": word}, "to": [member]}),
        ("ask", {"question": word, "members": [member]}),
        ("escalate", {"reason": word}),
        ("stage", {"campaign": campaign | {"budget": {"max_cycles": 99}}}),
        ("stage", {"campaign": campaign, "member": member}),
        ("done", {"reviews": [{"statement": STATEMENT, "affirmed": True, "evidence": [word]}]}),
        ("wait", {"reason": word}),
        ("release", {"member": HELD}),
    ]
    decision, fields = chance.choice(kinds)
    return {"decision": decision, **fields}
