"""The workflows in the docs, as they are written there, and the file's JSON Schema."""

import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from engine.control.activity import emit
from engine.control.work import follow_ups, workflows
from engine.formations.workflows.language.library import EXAMPLES
from stores.formats import yaml
from stores.work.items import State
from stores.work.workflow_runs import WorkflowBudget
from tests.support.campaigns import in_turn
from tests.support.engine import engine_running, finished
from tests.support.waiting import eventually

DOCS = Path(__file__).parents[4] / "docs"
WRITTEN = {
    name: text
    for page in ("workflows.md", "branching.md")
    for text, name in re.findall(r"(?s)```yaml\n(name: (\S+)\n.*?)```", (DOCS / page).read_text())
}


@pytest.fixture(autouse=True)
def in_the_home(home):
    home.workflows.mkdir(parents=True, exist_ok=True)
    for name, text in WRITTEN.items():
        (home.workflows / f"{name}.yaml").write_text(text)


def schema_faults(text):
    checker = Draft202012Validator(workflows.file_schema())
    return [it.message for it in checker.iter_errors(yaml.load(text, Path("flow.yaml")).data)]


def test_each_has_a_test_here_and_fits_the_schema():
    assert [name for name in WRITTEN if f"test_{name.replace('-', '_')}" not in globals()] == []
    Draft202012Validator.check_schema(workflows.file_schema())
    for text in (*WRITTEN.values(), *map(Path.read_text, EXAMPLES.iterdir())):
        assert schema_faults(text) == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("choices:", "choises:", "'choises' was unexpected"),
        ("type: gates", "type: gate", "'gate' is not one of"),
        ("type: gates", "type: wait", "'timeout' is a required property"),
        ("max_steps", "max_step", "'max_step' was unexpected"),
        ("max: 5", "max: 0", "not valid"),
    ],
)
def test_the_schema_finds_a_mistake(old, new, said):
    [fault] = schema_faults(WRITTEN["fix-and-ask"].replace(old, new))
    assert said in fault


async def test_fix_and_ask(store, world, repo, run, finish):
    world.agent(in_turn("touch broken", "mv broken fixed"))
    asked = await run("fix-and-ask", goal="Fix it")
    item = await finish(await follow_ups.decide(store, [asked.id], "no"))
    assert (item.state, world.calls()) == (State.CANCELLED, ["execution"] * 2)
    assert "fixed" in repo.files(item.outcome.preservation_ref)


async def test_triage(world, run, outputs):
    world.agent(judge={"choice": "explain"}, answer="echo It is cached")
    said = await outputs(await run("triage", goal="Why is it fast?"))
    assert (said["explain"]["text"], world.calls()) == ("It is cached", ["judge", "answer"])


async def test_three_ways(world, repo, run):
    mine = 'way=$(basename "$PWD" | tail -c 2); touch "way$way"; test "$way" != 0 || touch broken'
    world.agent(mine, judge={"choice": "implement-3", "reason": "Neat"})
    item = await run("three-ways", goal="Add it")
    assert (repo.files() - repo.files("main^"), world.calls().count("execution")) == ({"way2"}, 4)
    shown = world.prompt(item.id, "judge")
    assert ("b/way1" in shown, "way0" in shown) == (True, False)


async def test_after_the_build(store, world, repo, outputs):
    async with engine_running(store):
        given = {"version": "v2"}
        item = await workflows.start(store, "after-the-build", "app", given, WorkflowBudget())
        await eventually(lambda: world.events("build_wanted"))
        for version in ("v1", "v2"):
            await emit.emit(store, "build_finished", "app", {"version": version, "url": version})
        assert (await outputs(await finished(store, item)))["check"]["stdout"] == "v2"
