"""The keys that `--json` prints and that events store, seen on a tour of the commands.

These are built as plain dicts in many places, so running them is the one way to know.
"""

import json
import re
import shlex
from contextlib import chdir

from click.testing import CliRunner

from foundry_tui.cli.root import foundry
from tests.support.buckets import write_units
from tests.support.campaigns import DONE, advance, costs, definition, in_turn, proved
from tests.support.initiatives import ASKS, initiative, steers
from tests.support.iteration import script_iteration
from tests.support.waiting import until
from tests.support.workflows import declare, tool
from tests.support.world import COMPLETE, QUESTION

_NAME = re.compile(r"[a-zA-Z_]+")
"""Any other key, such as an id or a date, is data."""


def observed(world):
    tour = _Tour(world)
    world.engine()
    with chdir(world.root):
        for leg in (_projects, _tasks, _campaigns, _initiatives, _workflows, _loops, _upkeep):
            leg(tour, world)
    yield from tour.lines
    for event in map(json.loads, world.query("SELECT body FROM events")):
        yield from (f"envelope {key}" for key in event)
        yield f"event {event['event_type']}"
        yield from (f"event {event['event_type']} {key}" for key in _keys(event["payload"]))


class _Tour:
    def __init__(self, world):
        self.world = world
        self.lines = []

    def __call__(self, command, arguments=""):
        """In this process, which saves starting Python for each of them."""
        words = [*command.split(), *shlex.split(arguments), "--json"]
        result = CliRunner().invoke(foundry, words, standalone_mode=False, catch_exceptions=False)
        printed = json.loads(result.stdout)
        self.lines += [f"json {command} prints {key}" for key in _keys(printed)]
        return printed

    def rest(self):
        busy = "SELECT id FROM items WHERE occupying OR state IN ('queued', 'running')"
        steps = "SELECT id FROM steps WHERE finished_at IS NULL"
        until(lambda: not self.world.query(f"{busy} UNION ALL {steps}"), "the engine to rest")


def _keys(value, path=""):
    """A payload's keys are listed under its event, wherever it is printed."""
    if isinstance(value, list):
        for each in value:
            yield from _keys(each, path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            name = key if _NAME.fullmatch(key) else "*"
            yield (below := f"{path} {name}".lstrip())
            if key != "payload":
                yield from _keys(inner, below)


def _projects(run, world):
    run("registry add", f"--name app --path {world.repository('app').path} --agent scripted")
    run("registry edit", "app --iterate true")
    run("registry list")
    run("registry show", "app")
    run("gates", "app")
    run("validate", "app")


def _tasks(run, world):
    world.agent(proved(f"{costs(1)}; echo more >> made"), in_turn(QUESTION, COMPLETE))
    asked = run("task", "app 'Add a file'")["id"]
    run("queue")
    run("queue open")
    run("queue diff", asked)
    run("queue log", asked)
    run("queue show", asked)
    landed = run("queue decide", f"{asked} --decision 'Keep it'")["id"]
    run("queue show", landed)
    run("trace", landed)
    run("queue revert", f"{landed} --reason No")
    kept = run("task", "app 'Add a file' --no-land")["id"]
    run("queue land", kept)
    later = run("task", "app Later --no-wait --not-before 2100-01-01T00:00:00Z")["id"]
    run("queue hold", later)
    run("queue release", later)
    run("queue cancel", later)
    script_iteration(world, execution=None)
    run("iterate", "app")
    units = f"app --units {write_units(world.root / 'units', 1)}"
    for command in ("validate", "run", "status"):
        run(f"bucket {command}", units)


def _campaigns(run, world):
    world.agent(formation=in_turn(advance("Begin"), ASKS, DONE))
    (world.root / "adopt.json").write_text(json.dumps(definition()))
    run("campaign add", "adopt.json")
    run("campaign pause", "adopt")
    run("campaign resume", "adopt")
    run("campaign advance", "adopt --no-wait")
    until(lambda: world.events("campaign_escalated"), "the campaign's question")
    run.rest()
    run("queue")
    for command in ("show", "report"):
        run(f"campaign {command}", "adopt")
    run("campaign list")
    run("campaign decide", "adopt --decision Yes")
    run.rest()
    barrier = world.barrier()
    world.agent(str(barrier), formation=advance("Begin"))
    (world.root / "halt.json").write_text(json.dumps(definition(name="halt")))
    run("campaign add", "halt.json")
    run("campaign advance", "halt --no-wait")
    barrier.wait()
    world.foundry("campaign", "cancel", "halt", "--reason", "Enough", "--now")
    run.rest()
    world.agent(proved("echo more >> made"), formation=DONE)


def _initiatives(run, world):
    world.agent(steering=steers())
    world.project("portal")
    (world.root / "part.json").write_text(json.dumps(definition(name="part")))
    run("campaign add", "part.json")
    (world.root / "delays.json").write_text(
        json.dumps(initiative("part", projects=["app", "portal"]))
    )
    run("initiative add", "delays.json")
    run("initiative advance", "delays")
    run.rest()
    finding = {"initiative": "delays", "to": ["part"], "kind": "owner_note", "text": "Port 5001"}
    (world.root / "finding.json").write_text(json.dumps(finding))
    run("finding add", "finding.json")
    run.rest()
    run("finding list", "delays")
    run("initiative list")
    run("initiative show", "delays")
    run("initiative cancel", "delays --reason Enough")
    run.rest()


def _workflows(run, world):
    declare(world.home, {"first": tool("true"), "last": tool("true")}, budget={"max_steps": 1})
    run("workflow list")
    run("workflow validate", "flow")
    run("workflow diagram", "flow")
    halted = run("workflow run", "flow --project app")["id"]
    run("workflow resume", f"{halted} --max-steps 2")


def _loops(run, world):
    with chdir(world.root / "portal"):
        run("loop start", "--prompt 'Add a flag'")
        for command in ("status", "preflight", "baseline", "review-packet", "cancel"):
            run(f"loop {command}")


def _upkeep(run, world):
    for verb in ("pause", "resume"):
        world.foundry("pacing", verb)
    world.foundry(
        *("sentinel", "add", "hello", "--cron", "0 0 29 2 *"),
        *("--event", "greeting_requested", "--project", "app"),
    )
    run("sentinel run", "hello")
    run("sentinel show", "hello")
    run("emit", "greeting_requested --project app --wait")
    for command in ("sentinel list", "pacing show", "spend", "history", "queue reconcile", "gc"):
        run(command)
    run("doctor")
