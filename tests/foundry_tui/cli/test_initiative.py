"""The `initiative` and `finding` commands, and the files that they read."""

import json
from dataclasses import replace

import pytest

from engine.control.initiatives import controls, definitions, findings
from foundry_tui.cli.initiative_view import echo_status
from stores.errors import FoundryError
from stores.work.items import State
from tests.support.initiatives import NAME, gate, initiative


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "a/b"}, "name: use up to 120 of"),
        ({"Brief": "BRIEF.md"}, "brief set"),
        ({"done_evidence": [{"kind": "review", "statement": "Yes", "host": "a"}]}, "only a gate"),
        ({"brief": {"path": "BRIEF.md"}}, "brief set"),
        ({"max_cycles": 3}, "max_cycles: a definition has no such key"),
        ({"members": [{"name": "api-a", "colour": 1}]}, r"members\[0\]\.colour: a definition"),
        ({"budget": {"max_cylces": 3}}, "did you mean 'max_cycles'"),
        ({"projects": ["portal"]}, "'api-a' works in api"),
        ({"projects": ["api", "protal"]}, r"projects\[1\].*Did you mean 'portal'"),
        ({"members": [{"name": "api-b"}]}, "Did you mean 'api-a'"),
        ({"members": [{"name": "api-a", "after": ["api-a"]}]}, "wait for each other"),
        ({"providers": {"review": "nobody"}}, "providers.review"),
        ({"gates": [gate("true", artifacts=["check.sh"])]}, "must start with one of the projects"),
        ({"gates": [gate("true", host="-oProxyCommand=true")]}, "host"),
    ],
)
async def test_a_bad_definition_names_its_fault_and_adds_nothing(shared, fields, message):
    await shared.campaign("api-a")
    written = initiative("api-a", gates=fields.get("gates", ()))
    written |= {key: value for key, value in fields.items() if key != "gates"}
    with pytest.raises(FoundryError, match=message):
        await definitions.add(shared.store, definitions.definition_from(written))
    await shared.add("api-a")
    with pytest.raises(FoundryError, match=f"belongs to initiative '{NAME}'"):
        await shared.add("api-a", name="another")


@pytest.mark.parametrize(
    ("awaited", "recorded"),
    [(" Landed", "landed"), ("API frozen", "api  Frozen"), ("landed", "LANDED")],
)
async def test_a_hold_ends_however_its_milestone_is_typed(shared, awaited, recorded):
    await shared.add("api-a", "portal-b")
    await controls.hold(shared.store, NAME, "portal-b", "Wait", [f"api-a:{awaited}"])
    assert "owner hold" in (await shared.members())["portal-b"]
    await controls.milestone(shared.store, NAME, "api-a", recorded, ["contract.md"])
    assert (await shared.members())["portal-b"] == "staged"


def test_a_finding_that_no_member_would_be_shown_is_refused(tmp_path):
    note = {"initiative": NAME, "kind": "regression", "text": "The nightly run fails."}
    file = tmp_path / "finding.json"
    file.write_text(json.dumps(note | {"from": {"kind": "integration", "id": "nightly"}}))
    with pytest.raises(FoundryError, match="Foundry's own gate results"):
        findings.read_finding(file)


async def test_a_running_assessment_says_so_once(shared, capsys):
    await shared.add("api-a")
    item = (await controls.advance(shared.store, NAME)).item
    running = item.but(state=State.RUNNING, reason="running")
    echo_status(replace(await shared.overview(), in_flight=running))
    assert capsys.readouterr().out.endswith(f"{item.id}, is running\n")


async def test_every_command(shared, world):
    def run(*args, **options):
        return world.foundry("--offline", "initiative", *args, **options)

    def saved(name, content):
        (world.root / name).write_text("\ufeff" + json.dumps(content, indent=1), newline="\r\n")
        return name

    for member in ("api-a", "portal-b"):
        await shared.campaign(member)
    assert "is staged" in run("add", saved("i.json", initiative("api-a", "portal-b"))).out
    run("brief", "set", NAME, "i.json")
    assert run("brief", "show", NAME).out.startswith("{")

    note = {"initiative": NAME, "to": ["api-a"], "kind": "Contract_Changed", "text": "Port 5001"}
    id_ = world.foundry("finding", "add", saved("f.json", note), "--json").json["id"]
    run("relay", NAME, "--finding", id_, "--member", "portal-b")
    assert "for api-a, portal-b" in world.foundry("finding", "list", NAME).out
    held = run("hold", NAME, "--member", "api-a", "--reason", "Wait", "--until", "portal-b:agreed")
    assert "owner hold until portal-b:agreed" in held.out
    reached = ("--member", "portal-b", "--milestone", "agreed", "--evidence", "contract.md")
    assert "hold" not in run("milestone", NAME, *reached).out
    assert "is not held" in run("release", NAME, "--member", "api-a", code=1).err

    run("ask", NAME, "--question", "Which port?", "--member", "api-a")
    assert world.foundry("queue", "open").out.count(f"initiative  {NAME}") == 1
    [asked] = run("list", "--json").json[0]["open_questions"]
    shown = run("show", NAME).out
    assert f"decide {NAME} --question {asked['id']}" in shown
    assert "waiting now" not in shown
    assert "off: you advance its campaigns" in shown
    decided = run("decide", NAME, "--question", asked["id"], "--decision", "5001", "--json").json
    assert decided["open_questions"] == []

    task = world.foundry("initiative", "dispatch", NAME, "api", "Add a note", "--json").json
    assert (task["state"], task["source"]["kind"]) == ("landed", "initiative")
    world.agent(steering={"action": {"decision": "advance", "member": "nobody"}})
    assert "steering rejected" in world.foundry("initiative", "advance", NAME, code=3).out
    assert "no proposal" in run("complete", NAME, "--reason", "Done", code=1).err
    agent = {"FOUNDRY_WORK_ITEM": task["id"]}
    assert "may not" in run("cancel", NAME, "--reason", "No", env=agent, code=1).err
    assert "is cancelled" in run("cancel", NAME, "--reason", "No").out
