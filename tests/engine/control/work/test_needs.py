"""Why a row needs its owner, and what it offers first."""

import pytest

from engine.control.work import actions
from engine.control.work.needs import Need, need_of
from engine.control.work.queue import Row
from stores.work.items import LandBlocked, State
from stores.work.runs import GateResult, Run
from tests.foundry_tui.support_ledger import work_item

RED = GateResult(name="test", command="t", passed=False, required=True, output="", exit_code=1)
PRESERVED, FAILED, ASKS = State.PRESERVED, State.FAILED, State.NEEDS_DECISION


@pytest.mark.parametrize(
    ("state", "outcome", "ran", "need", "first"),
    [
        (PRESERVED, {"land_blocked": "awaiting_owner"}, {}, "ready to land", "land"),
        (PRESERVED, {"land_blocked": "no_required_gate"}, {}, "ready to land", "land"),
        (PRESERVED, {"verdict": "defect"}, {"gates": [RED]}, "tests red", "resume"),
        (PRESERVED, {"land_blocked": "trunk_moved_gates_failed"}, {}, "tests red", "resume"),
        (
            PRESERVED,
            {"verdict": "defect"},
            {"gates": [RED.but(required=False)]},
            Need.DEFECT,
            "resume",
        ),
        (PRESERVED, {"verdict": "remainder"}, {}, "unfinished", "resume"),
        (PRESERVED, {"land_blocked": "trunk_moved_conflict"}, {}, "conflict", "resume"),
        (FAILED, {"land_blocked": "continuation_conflict"}, {}, "conflict", "resume"),
        (PRESERVED, {"land_blocked": "push_failed"}, {}, "push failed", "land"),
        (PRESERVED, {"land_blocked": "git_failed"}, {"commit_refusal": ""}, Need.HOOK, "resume"),
        (PRESERVED, {"land_blocked": "git_failed"}, {}, "landing failed", "land"),
        (PRESERVED, {"land_blocked": "secret_found"}, {}, "held by a guard", "resume"),
        (PRESERVED, {"verdict": "defect", "withheld": "a key"}, {}, "held by a guard", "resume"),
        (ASKS, {}, {"gates": [RED]}, "question", "decide"),
        (FAILED, {"verdict": "runner_error"}, {"gates": [RED]}, "failed", "resume"),
    ],
)
def test_each_ending_has_its_words_and_its_action(state, outcome, ran, need, first):
    item = work_item("Add a file", state, preservation_ref="foundry-task/add", **outcome)

    found = need_of(item, Run.model_construct(**ran))

    assert (found, actions.available(Row(item, need=found))[0]) == (need, first)


def test_no_block_on_landing_is_left_without_words_of_its_own():
    def need(block):
        return need_of(work_item("Add a file", PRESERVED, land_blocked=block), None)

    never_open = {LandBlocked.AWAITING_MERGE, LandBlocked.PULL_REQUEST_CLOSED}
    vague = {block for block in LandBlocked if need(block) is Need.LANDING_FAILED}
    assert vague - never_open == {LandBlocked.GIT_FAILED}


@pytest.mark.parametrize("state", [State.RUNNING, State.HELD, State.LANDED, State.CANCELLED])
def test_nothing_is_needed_unless_it_is_open(state):
    assert need_of(work_item("Add a file", state, verdict="defect"), None) is None
