"""Reading and validating workflow files."""

import pytest

from engine.control.work import workflows
from engine.formations.workflows.language.templates import TemplateFault, evaluate, render
from engine.formations.workflows.resuming import choice_and_note
from stores.errors import InvalidInput, NotFound
from stores.formats import yaml
from tests.support.workflows import declare, tool

SOUND = """\
name: fix-until-green
vars: {goal: ""}
worktree: true
budget: {max_cost_usd: 5, max_duration: 2h, max_steps: 50}
start: implement
nodes:
  implement: {type: agent, prompt: "{{ vars.goal }}"}
  test: {type: tool, command: 'make test', env: {GOAL: "{{ vars.goal }}"}}
  ask: {type: human, question: "Land it?", choices: [yes, no]}
edges:
  - {from: implement, to: test}
  - {from: test, to: implement, when: "not outputs.test.ok", max: 5}
  - {from: test, to: ask, when: outputs.test.ok}
  - {from: test, to: fail}
  - {from: ask, to: done, when: "outputs.ask.answer == 'yes'"}
  - {from: ask, to: fail}
"""
ASK = """{type: human, question: "Land it?", choices: [yes, no]}"""
TEST = """{type: tool, command: 'make test', env: {GOAL: "{{ vars.goal }}"}}"""


@pytest.fixture
def faults(store, tmp_path):
    def of(content):
        path = tmp_path / "flow.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(it.line, it.message) for it in workflows.examine(store, str(path)).faults]

    return of


@pytest.mark.parametrize("text", [SOUND, "\ufeff" + SOUND.replace("\n", " \r\n")])
def test_a_valid_file_has_no_faults(faults, text):
    assert faults(text) == []


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("start: implement", "start: implment", 5, "unknown node 'implment'; did you mean 'impl"),
        ("ask, to: fail", "ask, to: fial", 16, "unknown node 'fial'; did you mean 'fail'"),
        ("from: ask, to: fail", "from: nobody, to: fail", 16, "unknown node 'nobody'"),
        ("from: ask, to: fail", "from: done, to: fail", 16, "no edge can leave 'done'"),
        ('prompt: "{{ vars.goal', 'prompt: "{{ vars.gaol', 7, "unknown variable 'gaol'"),
        ('prompt: "{{ vars.goal', 'prompt: "{{ goal', 7, "unknown name 'goal'"),
        ("when: outputs.test.ok", "when: outputs.tset.ok", 13, "unknown node 'tset'"),
        ("when: outputs.test.ok", "when: outputs.test.okay", 13, "did you mean 'ok'"),
        ("when: outputs.test.ok", "when: outputs.ask.ok", 13, "'ask' has no output yet"),
        ("when: outputs.test.ok", "when: outputs.test.ok and", 13, "when: unexpected"),
        ("when: outputs.test.ok", "when: outputs.test.ok | nope", 13, "No filter named 'nope'"),
        ("test, to: ask", "test, to: done", 9, "node 'ask' is unreachable"),
        (", max: 5}", "}", 12, "unbounded cycle"),
        (", max: 5}", ", max: 0}", 12, "greater than 0"),
        (SOUND[SOUND.index("  - {from: ask") :], "", 9, "'ask' is a dead end: no edge leaves"),
        (
            SOUND[SOUND.index("  - {from: ask") :],
            "  - {from: ask, to: ask, max: 2}",
            9,
            "no path leads to done or fail",
        ),
        ("ask, when: outputs.test.ok", "ask", 14, "this edge is never taken"),
        ("type: tool", "type: tol", 8, "unknown node type 'tol'; did you mean 'tool'"),
        ("choices:", "choises:", 9, "unknown key 'choises'; did you mean 'choices'"),
        ("[yes, no]", "[yes, Yes]", 9, "more than one choice"),
        ("2h", "soon", 4, "'soon' is not a duration"),
        ("'make test'", "'make {{ vars.goal }}'", 8, "a command is not a template"),
        ("{GOAL:", "{FOUNDRY_WORK_ITEM:", 8, "Foundry's own"),
        (TEST, "{type: judge, prompt: x, schema: {type: string}}", 8, "Schema for an object"),
        (TEST, "{type: workflow, workflow: absent}", 8, "Unknown workflow 'absent'"),
        (TEST, "{type: workflow, workflow: flow.yaml}", 8, "cannot nest itself"),
        (TEST, "{type: workflow, workflow: fix-until-green}", 8, "needs a value for 'goal'"),
        (TEST, "{type: fan_out, branches: [ask]}", 8, "human node, which cannot be a branch"),
        (TEST, "{type: fan_out}", 8, "give either `branches`, or `over` and `each`"),
        ("  ask: {", "  test: {", 9, "the key 'test' is repeated"),
        (ASK, ASK[:-1], 10, "flow mapping"),
    ],
)
def test_each_fault_is_reported_once_with_its_line(faults, old, new, line, said):
    assert old in SOUND
    [(at, message)] = faults(SOUND.replace(old, new))
    assert (at, said in message) == (line, True), message


BRANCHING = """\
name: branching
worktree: true
budget: {max_tokens: 1000}
start: pick
nodes:
  pick: {type: router, mode: model, prompt: Which, tier: fast}
  pause: {type: wait, event: built, where: {id: "{{ run.id }}"}, when: event.payload, timeout: 1h}
  both: {type: fan_out, over: [1, 2], each: make, combine: choose, score: outputs.test.ok}
  make: {type: agent, prompt: "{{ item }}"}
  test: {type: gates}
edges:
  - {from: pick, to: pause, about: It can wait}
  - {from: pick, to: both}
  - {from: pause, to: cancel}
  - {from: both, to: done, when: outputs.both.chosen}
  - {from: make, to: test}
  - {from: test, to: make, when: outputs.test.failed and index, max: 2}
  - {from: test, to: done}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("1000", "0", 3, "greater than 0"),
        ("mode: model", "mode: llm", 6, "'rotation' or 'model'"),
        ("prompt: Which, ", "", 6, "`mode: model` and `prompt` go together"),
        ("model, prompt: Which", "rotation", 6, "`tier` has no use without `mode: model`"),
        ("about: It can wait", "when: run.id", 12, "its edges take no `when`"),
        ("to: both}", "to: both}\n  - {from: pick, to: both}", 14, "a route to 'both' already"),
        (", timeout: 1h", "", 7, "timeout"),
        ("1h", "1h, answers: true", 7, "give `event` or `answers`, not both"),
        ("event: built, ", "", 7, "have no use without `event`"),
        ("event.payload", "event.paylod", 7, "did you mean 'payload'"),
        ("{{ run.id }}", "{{ event.id }}", 7, "unknown name 'event'"),
        ("combine: choose", "combine: pick", 8, "'merge' or 'choose'"),
        ("combine: choose", "combine: merge", 8, "no use without `combine: choose`"),
        ("choose,", "choose, prompt: Best,", 8, "give `score` or `prompt`, not both"),
        ("score: outputs.test.ok", "score: outputs.test.okay", 8, "did you mean 'ok'"),
        (", combine: choose, score: outputs.test.ok", "", 15, "output of 'both': 'chosen'"),
        ("worktree: true", "worktree: false", 8, "runs the gates in a branch"),
        ("{type: gates}", "{type: gates, command: x}", 10, "unknown key 'command'"),
        ("make: {type: agent, prompt:", "make: {type: human, question:", 8, "cannot be a branch"),
        ("test, to: done", "test, to: both", 18, "'test' is in a branch: end it at done or fail"),
        (", max: 2", "", 17, "unbounded cycle"),
        ("outputs.test.failed", "outputs.pause.ok", 17, "'pause' has no output yet"),
        ("outputs.both.chosen", "item", 15, "unknown name 'item'"),
        ("to: cancel", "to: cancle", 14, "did you mean 'cancel'"),
    ],
)
def test_each_fault_of_a_router_a_wait_or_a_branch_has_its_line(faults, old, new, line, said):
    assert (old in BRANCHING, faults(BRANCHING)) == (True, [])
    found = faults(BRANCHING.replace(old, new))
    assert [at for at, message in found if said in message] == [line], found


def test_every_fault_is_reported_together(faults):
    broken = SOUND.replace(", max: 5", "").replace("type: agent", "type: agnet")
    broken = broken.replace("answer ==", "anser ==").replace("max_steps", "max_step")
    assert [line for line, _ in faults(broken)] == [4, 7, 12, 15]


def test_a_fault_in_a_long_prompt_has_its_own_line(faults):
    prompt = "\n    type: agent\n    prompt: |\n      Do this:\n\n      {{ vars.gaol }}"
    text = SOUND.replace(' {type: agent, prompt: "{{ vars.goal }}"}', prompt)
    assert [line for line, _ in faults(text)] == [12]


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SOUND + "#" * yaml.MOST_BYTES, "larger than 128 KiB"),
        ("vars: " + "[" * 50_000, "nested more than 32 levels"),
        (LAUGHS, "more than 20,000 values"),
        ("nodes:\n" + "".join(f"  n{n}: {{}}\n" for n in range(201)), "more than 200 nodes"),
        (SOUND.replace("when: outputs.test.ok", f"when: {'(' * 900}1{')' * 900}"), "too deeply"),
    ],
    ids=["size", "depth", "aliases", "nodes", "expression"],
)
def test_a_file_past_a_limit_is_refused(faults, text, said):
    [(_, message)] = faults(text)
    assert said in message


def test_a_huge_file_is_not_read_to_its_end(store, tmp_path):
    with (path := tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(1 << 40)
    assert "larger than" in workflows.examine(store, str(path)).faults[0].message


def test_workflows_nest_five_deep_and_no_deeper(store, home):
    declare(home, {"leaf": tool("true")}, name="level0")
    for level in range(1, 6):
        calls = {"type": "workflow", "workflow": f"level{level - 1}"}
        declare(home, {f"call{n}": calls for n in range(20)}, name=f"level{level}")
    assert workflows.examine(store, "level4").faults == ()
    assert "more than 5 deep" in workflows.examine(store, "level5").faults[0].message


def test_a_name_is_found_in_the_home_before_the_examples(store, home):
    assert [(it.example, it.faults) for it in workflows.listing(store)] == [(True, ())] * 3
    path = declare(home, {"only": tool("true")}, name="fix-until-green")
    assert workflows.examine(store, "Fix-Until-Green").file == path
    with pytest.raises(NotFound, match="Did you mean 'plan-and-approve'"):
        workflows.examine(store, "plan-and-aprove")


def test_the_diagram_is_mermaid(store, tmp_path):
    (path := tmp_path / "flow.yaml").write_text(SOUND.replace("'yes'", "'<b>|'"))
    lines = [line.strip() for line in workflows.diagram(store, str(path)).split("\n")]
    assert lines[0] == "flowchart TD"
    assert {
        "start --> n_implement",
        'n_ask[/"ask: human"/]',
        'n_test -->|"not outputs.test.ok, max 5"| n_implement',
        "n_ask -->|\"outputs.ask.answer == '#60;b#62;#124;'\"| done",
    } <= set(lines)


@pytest.mark.parametrize(
    "expression",
    ["vars.absent", "''.__class__.__mro__", "vars.clear()", "'x' * 10**9", "9**999999999"],
)
def test_a_template_cannot_guess_escape_or_explode(expression):
    with pytest.raises(TemplateFault):
        evaluate(expression, {"vars": {"goal": "x"}})


def test_a_value_is_never_itself_a_template():
    assert render("{{ vars.goal }}", {"vars": {"goal": "{{ 6 * 7 }}"}}) == "{{ 6 * 7 }}"


@pytest.mark.parametrize(
    ("decision", "meant"),
    [
        (" YES. ", ("yes", "")),
        ("2", ("no", "")),
        ("no: too big", ("no", "too big")),
        ("no\n\ntoo big", ("no", "too big")),
        ("no, thanks", ("no, thanks", "")),
    ],
)
def test_an_answer_is_a_choice_and_perhaps_a_note(decision, meant):
    assert choice_and_note(decision, ["yes", "no", "no, thanks"]) == meant


@pytest.mark.parametrize("decision", ["yesterday", "yes unless it breaks", "3"])
def test_an_answer_that_is_no_choice_is_refused(decision):
    with pytest.raises(InvalidInput, match="one of: yes, no"):
        choice_and_note(decision, ["yes", "no"])
