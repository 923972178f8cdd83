"""The real CLIs are caught repeating themselves, take advice, and can themselves supervise."""

import pytest

from tests.agents.clis import agents_json
from tests.agents.model_script import Shell, Text, Typed
from tests.agents.test_repairs import OBJECTIVE, VERDICT, executions

pytestmark = pytest.mark.agents

ADVICE = "Paint it bleu céleste."


class Model:
    """It goes on as it began, and then repeats its last reply, until it is advised."""

    def __init__(self, *astray):
        self.astray, self.advised = list(astray), []
        self.mends = [Shell("echo blue > colour"), Text("It is blue.")]

    def __call__(self, request):
        if "You supervise a coding agent" in request.context:
            return Typed({"action": "message", "text": ADVICE})
        if request.schema is not None:
            return VERDICT
        if "From your supervisor" in request.context:
            self.advised.append(request.context)
            return self.mends.pop(0)
        return self.astray.pop(0) if self.astray[1:] else self.astray[0]


@pytest.fixture
def repo(world, provider):
    made = world.project("app")
    world.providers(**agents_json(provider)["providers"])
    world.register("app", agent=provider)
    return made


def test_the_rule_interrupts_a_command_that_keeps_failing(world, repo, provider, serve):
    world.register("app", notice_repeats=3)
    model = Model(*[Shell("cat missing")] * 3, Shell("sleep 600"))
    serve(model)

    item = world.task(objective=OBJECTIVE)

    assert repo.show("colour") == "blue"
    assert model.advised[0].count("failed 3 times in the same way") == 1
    assert len(executions(item)) == (1 if provider == "claude" else 2)


def test_advice_on_its_last_words_continues_the_conversation(world, repo, serve):
    model = Model(Shell("echo red > colour"), Text("Blue is impossible, for the tide tables."))
    serve(model)

    item = world.task("--supervise", objective=OBJECTIVE)

    assert repo.show("colour") == "blue"
    heard = model.advised[0]
    assert [heard.count(it) for it in (ADVICE, OBJECTIVE, "the tide tables")] == [1, 1, 1]
    assert [look["deed"] for look in item["supervision"]] == ["message"]
