"""A bounded mission runs, stops for its owner's decision, and is proved."""

import json

from tests.support.campaigns import DONE, advance, costs, in_turn, proved
from tests.support.world import COMPLETE, DEFECT, QUESTION


def test_make_a_tool_safe_to_adopt(world):
    repo = world.project("config-kit")
    repo.git("config", "user.name", "The Owner")
    objectives = [
        "Check formats",
        "Mend the diagnostic",
        "Connect the tests to CI",
        "Keep the old format",
    ]
    world.agent(
        proved(f'{costs(0.5)}; touch "$FOUNDRY_WORK_ITEM"'),
        in_turn(DEFECT, COMPLETE, QUESTION, COMPLETE),
        formation=in_turn(*map(advance, objectives), DONE),
    )
    draft = world.foundry("campaign", "new", "safe-import").json
    assert [draft[key] for key in ("authorized_by", "agent_provider", "budget")] == [
        "The Owner",
        "scripted",
        {"max_cycles": 3},
    ]
    file = world.root / "safe-import.json"
    file.write_text(json.dumps(draft))
    assert "safe-import.json: mission" in world.foundry("campaign", "add", file.name, code=1).err
    evidence = [{"kind": "review", "statement": "Old files remain readable."}]
    filled_in = draft | {"mission": "A new team can adopt the tool.", "done_evidence": evidence}
    file.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(filled_in, indent=2).replace("\n", "\r\n").encode()
    )

    world.foundry("campaign", "add", file.name)
    assert "advance: Check formats" in world.foundry("campaign", "advance", "safe-import").out
    world.quiet()

    assert "campaign  safe-import  config-kit  escalated" in world.foundry("queue", "open").out
    listing = world.foundry("queue", "open", "--json").json
    [escalated] = listing["escalated_campaigns"]
    assert escalated["open_cycles"] == [item["id"] for item in listing["items"]]
    shown = world.foundry("campaign", "show", "safe-import").out
    assert "Question:   Keep the old format?" in shown
    assert 'foundry campaign decide safe-import --decision "<text>" --add-cycles <n>' in shown
    decide = ("campaign", "decide", "safe-import", "--decision", "Keep the old format readable")
    assert "--add-cycles" in world.foundry(*decide, code=1).err

    world.foundry(*decide, "--add-cycles", "2")
    world.foundry("campaign", "advance", "safe-import")
    world.quiet()

    record = world.foundry("campaign", "show", "safe-import", "--json").json
    assert [record[key] for key in ("status", "cycles_completed", "cycles_landed")] == [
        "completed",
        4,
        2,
    ]
    assert record["owner_decisions"][0]["authorized_by"] == "The Owner"
    assert repo.subjects() == ["Keep the old format", "Mend the diagnostic", "Start"]
    assert len([name for name in repo.files() if name.startswith("wi_")]) == 4
    assert world.foundry("queue", "open", "--json").json == {"items": [], "escalated_campaigns": []}
    report = world.foundry("campaign", "report", "safe-import", "--json").json
    assert {
        key: (it["runs"], it["usd"], it["unmeasured"]) for key, it in report["stages"].items()
    } == {
        "formation": (5, 0, 5),
        "execution": (4, 2, 0),
        "review": (4, 0, 4),
    }
    assert [each["decision"] for each in report["decisions"]] == ["advance"] * 3 + [
        "escalate",
        "advance",
        "done",
    ]
    assert "$2.00" in world.foundry("campaign", "report", "safe-import").out
    assert "4 of 5 (2 landed)" in world.foundry("campaign", "list").out
    world.foundry("campaign", "complete", "safe-import", "--reason", "The adoption team checked it")
    assert len(world.events("campaign_completed")) == 1
