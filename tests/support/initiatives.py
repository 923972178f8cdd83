"""Two repositories, a tracker and scripted agents, for an initiative named `delays`."""

import json
import os
import shlex
import sys

from engine.control.campaigns import definitions as campaign_definitions
from engine.control.initiatives import controls, definitions, views
from stores.missions import campaigns
from tests.support import et, steerer
from tests.support.campaigns import DONE, advance, definition, in_turn, proved, says
from tests.support.engine import run_until_idle

NAME = "delays"
STATEMENT = "A customer can read why a delivery is late."
PYTHON = f"{shlex.quote(sys.executable)} -I -S"
SENSIBLE = f'{PYTHON} {steerer.__file__} "$scripts/$FOUNDRY_WORK_ITEM.steering.prompt"'
WAIT = {"decision": "wait", "reason": "Not yet."}
ASKS = {
    "decision": "escalate",
    "reason": "Both sides must agree.",
    "question": "May customers see internal codes?",
    "choices": ["Yes, show the code", "No, plain words only"],
}


def prompt_has(text):
    return f'grep -qF {shlex.quote(text)} "$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt"'


def either(text, then, otherwise):
    """A script that depends on whether its prompt has the text."""
    then, otherwise = (says(it) if isinstance(it, dict) else it for it in (then, otherwise))
    return f"if {prompt_has(text)}; then {then}; else {otherwise}; fi"


ONE_CYCLE = either("Result: complete, landed", DONE, advance("Do your part"))
ASKS_FIRST = either("# OWNER DECISIONS", ONE_CYCLE, ASKS)


def steers(*actions):
    """Each in turn, and then it waits."""
    answers = (it if isinstance(it, str) or "action" in it else {"action": it} for it in actions)
    return in_turn(*answers, {"action": WAIT})


def go(member, **more):
    return {"decision": "advance", "member": member, **more}


def gate(command, **more):
    return {"kind": "gate", "command": command, **more}


def initiative(*members, gates=(), **fields):
    return {
        "name": NAME,
        "outcome": "Customers know why.",
        "projects": ["api", "portal"],
        "members": [{"name": it} if isinstance(it, str) else it for it in members],
        "done_evidence": [{"kind": "review", "statement": STATEMENT}, *gates],
        "authorized_by": "Owner",
    } | fields


def projection(*interactions):
    """Each is an id, or an id and its state. They are the journey's steps, in order."""
    named = [(it, "creating") if isinstance(it, str) else it for it in interactions]
    goal = {"id": "explain", "description": "Know why", "success_criteria": STATEMENT}
    return {
        "goals": [goal | {"state": "creating"}],
        "interactions": [
            {"id": id_, "description": f"It does {id_}.", "goal": "explain", "state": state}
            for id_, state in named
        ],
        "journeys": [{"id": NAME, "goal": "explain", "steps": [id_ for id_, _ in named]}],
    }


class Tracker:
    def __init__(self, world, repo):
        self._server, program = world.root / "tracker.json", world.root / "et-bin/et"
        program.parent.mkdir()
        program.write_text(f'#!/bin/sh\nexec {PYTHON} {et.__file__} "$@"\n')
        program.chmod(0o755)
        repo.write({".et_env": str(self._server), ".git/info/exclude": ".et_env\n"})
        self.path = f"{program.parent}{os.pathsep}{os.environ['PATH']}"
        self._server.write_text("{}")

    @property
    def state(self):
        return json.loads(self._server.read_text())

    @property
    def changes(self):
        return self.state.get("changes", [])

    def set(self, **state):
        self._server.write_text(json.dumps(self.state | state))


class Initiating:
    def __init__(self, world, store):
        self.world, self.store = world, store
        self.api, self.portal = world.project("api"), world.project("portal")
        world.agent(proved(), formation=ONE_CYCLE, steering=SENSIBLE)

    async def campaign(self, name, **fields):
        written = definition(name=name, project=name.partition("-")[0], **fields)
        await campaign_definitions.add(self.store, campaign_definitions.definition_from(written))

    async def add(self, *members, **fields):
        written = initiative(*members, **fields)
        known = await self.store.db.read(campaigns.names)
        for member in written["members"]:
            if "kind" not in member and member["name"] not in known:
                await self.campaign(member["name"])
        await definitions.add(self.store, definitions.definition_from(written))

    async def derive(self, *gates):
        file = self.world.root / "gates.json"
        file.write_text(json.dumps(gates))
        ref, checks = f"et:journey:{NAME}", definitions.read_gates(file)
        await definitions.derive(self.store, self.api.path, ref, ["api", "portal"], "Owner", checks)

    async def steer(self, *actions, member=None):
        if actions:
            (self.world.scripts / "calls").write_text("")
            self.world.agent(steering=steers(*actions))
        await controls.advance(self.store, NAME, member)
        return await self.rest()

    async def complete(self):
        item = await controls.complete(self.store, NAME, "It works.")
        await self.rest()
        return self.world.item(item.id)

    async def rest(self):
        await run_until_idle(self.store)
        return (await self.overview()).initiative

    async def overview(self):
        return await views.overview(self.store, NAME)

    async def members(self):
        return {it.name: it.waits_on or it.status for it in (await self.overview()).members}

    async def findings(self):
        return (await self.overview()).standing.findings

    def steered(self):
        return [event["payload"] for event in self.world.events("initiative_steered")]

    def outcomes(self):
        return [(each.get("decision"), each["outcome"]) for each in self.steered()]

    def cycles(self, member):
        requests = (event["payload"] for event in self.world.events("execution_requested"))
        return [each for each in requests if each["initiative"].get("member") == member]
