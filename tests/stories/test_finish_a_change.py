"""A change that stopped is read, resumed from its preserved work, and lands."""

import socket
import subprocess
import sys

IMPORTER = """\
import sys
for line in sys.stdin.read().splitlines():
    if not line:
        break
    print(line.split(",")[1])
"""
REVIEW = """\
if grep -q 'line.strip()' importer.py; then echo '{"verdict": "complete"}'
else echo '{"verdict": "defect", "diagnosis": "Whitespace-only records still stop the import."}'; fi
"""
EDITS = """\
edit=s/break/continue/
grep -q continue importer.py && edit='s/not line:/not line.strip():/'
sed "$edit" importer.py > edited && mv edited importer.py
"""


def test_finish_a_change_that_stopped(world):
    repo = world.project("parcel-cli", {"importer.py": IMPORTER}, push=True)
    world.providers(codex={"command": ["/bin/sh", str(world.scripts / "agent")]})
    world.agent(EDITS, REVIEW)
    objective = "Skip empty import records; prove records after them are still imported"
    why = "Customer supplied an import with an empty record"

    world.foundry("task", "parcel-cli", objective, "--agent", "codex", "--origin", why, code=3)

    [parent_id] = world.query("SELECT id FROM items")
    assert parent_id in world.foundry("queue", "open").out
    record = world.foundry("queue", "show", parent_id).out
    assert "Whitespace-only records still stop the import." in record
    assert f"foundry task (host {socket.gethostname()}: {why})" in record
    preserved = world.item(parent_id)["preservation_ref"]
    assert preserved in repo.origin.branches()
    assert "Review Task: ok — defect" in world.foundry("trace", parent_id).out
    arrival = repo.colleague().publish({"CHANGES.md": "Meanwhile."})

    world.foundry("queue", "resume", parent_id, "--origin", "Continue the preserved import fix")

    parent = world.foundry("queue", "show", parent_id, "--json").json
    child = world.foundry("queue", "show", parent["followed_by"], "--json").json
    assert (child["objective"], child["resumes"]) == (objective, parent_id)
    assert child["source"] == {"kind": "work_item", "ref": parent_id}
    assert child["operator_action"]["origin"].endswith("Continue the preserved import fix")
    assert child["agent_sessions"][0]["provider"] == "codex"
    assert "Whitespace-only records" in world.prompt(child["id"])
    assert child["landed_commit"] == parent["landed_commit"] == repo.tip() == repo.origin.tip()
    assert (parent["state"], repo.tip("main^")) == ("landed", arrival)
    assert parent["reason"] == f"superseded by {repo.tip()} via {child['id']}"
    assert world.foundry("queue", "open", "--json").json["items"] == []
    imported = subprocess.check_output(
        [sys.executable, "importer.py"], input="A,1\n\n  \nB,2\n", text=True, cwd=repo.path
    )
    assert imported.split() == ["1", "2"]
