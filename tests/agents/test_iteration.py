"""Each typed answer of an iteration and a scout, through a real CLI."""

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Shell, Text, Typed, in_turn
from tests.support.iteration import ACCEPTED, FINDING, SUMMARY

pytestmark = pytest.mark.agents

ANSWERS = {
    "areas": {"areas": [{"area": "parsing", "severity": 8, "rationale": "It is twice there."}]},
    "severity": FINDING,
    "accepted": ACCEPTED,
    "correctionNeeded": {
        "plan": "1. Merge the parsers.",
        "correctionNeeded": True,
        "reason": "So.",
    },
    "headline": SUMMARY,
    "continue": {"continue": False, "reason": "It has levelled off."},
    "candidates": {"candidates": [{"summary": "Retries never stop", "high_value": True}]},
}


def test_a_strategic_iteration_lands_and_a_scout_reports(world, provider, serve):
    repo = world.project("app")
    world.providers(**agents_json(provider)["providers"])
    world.register("app", agent=provider)
    author = in_turn(Shell("echo better > notes.txt"), Text("Done."))

    def script(request):
        if request.schema is None:
            return author(request)
        return Typed(next(ANSWERS[key] for key in ANSWERS if key in request.schema["properties"]))

    server = serve(script)
    item = world.foundry("iterate", "app", "--strategic", "--json").json

    assert repo.show("notes.txt") == "better"
    stages = ["strategy", "assessment", "triage", "plan", "execution", "summary", "continue"]
    assert [(s["stage"], s["status"]) for s in item["agent_sessions"]] == [
        (s, "ok") for s in stages
    ]
    assert any("1. Merge the parsers." in r.prompt for r in server.requests if r.schema is None)
    assert world.foundry("scout", "app", "--json").json["high_value_count"] == 1
