from datetime import UTC, datetime

import pytest

from engine.formations.missions.campaigns import transitions as rules
from stores.errors import InvalidInput, Refused
from stores.missions.campaigns import Campaign, CampaignStatus
from tests.support.campaigns import definition

NOW = datetime(2027, 1, 31, tzinfo=UTC)
CONTROLS = {
    "advance": rules.activate,
    "pause": lambda it: rules.pause(it, "why"),
    "resume": lambda it: rules.resume(it, 0),
    "decide": lambda it: rules.decide(it, "Keep it", NOW, 0),
    "complete": lambda it: rules.complete(it, "why", NOW),
    "cancel": lambda it: rules.cancel(it, "why", NOW),
}
TABLE = """
staged      active  paused  -       -       completed  cancelled
active      active  paused  -       active  completed  cancelled
paused      -       paused  active  paused  completed  cancelled
escalated   -       paused  active  active  completed  cancelled
completed   -       -       -       -       completed  -
cancelled   -       -       -       -       -          cancelled
"""
CELLS = [
    (status, control, result)
    for status, *results in map(str.split, TABLE.strip().splitlines())
    for control, result in zip(CONTROLS, results, strict=True)
]


def campaign(status, **fields):
    made = Campaign.model_validate(definition(**fields))
    return (
        rules.escalate(made, "why", NOW, "Which?", ("a", "b"))
        if status == "escalated"
        else made.but(status=CampaignStatus(status))
    )


@pytest.mark.parametrize(("status", "control", "result"), CELLS)
def test_every_cell(status, control, result):
    before = campaign(status)
    if result == "-":
        with pytest.raises(
            Refused, match=f"campaign 'adopt' is '{status}'; {control} requires .* status"
        ):
            CONTROLS[control](before)
        return
    after = CONTROLS[control](before)
    assert (after.status, after.open_escalation) == (result, None)
    if before.status.has_ended:
        assert after == before
    else:
        assert len(after.owner_decisions) == (control in ("decide", "complete", "cancel"))


def test_only_cancel_and_pause_work_without_an_owner():
    ownerless = campaign("escalated", authorized_by=None)
    assert [c for c in rules.CampaignControl if not rules.refusal(ownerless, c)] == [
        "pause",
        "cancel",
    ]
    assert rules.cancel(ownerless, "why", NOW).owner_decisions == ()


def test_a_spent_budget_is_only_ever_extended_on_purpose_and_once():
    spent = campaign("escalated", cycles_completed=3)
    for control in ("resume", "decide"):
        with pytest.raises(Refused, match="--add-cycles"):
            CONTROLS[control](spent)
    extended = rules.decide(spent, "2", NOW, 0, add_cycles=2)
    assert (extended.budget.max_cycles, extended.owner_decisions[0].decision) == (5, "b")
    with pytest.raises(Refused, match="already records this owner decision"):
        rules.decide(extended, "b", NOW, 0, add_cycles=2)
    with pytest.raises(Refused, match="extends the budget only"):
        rules.decide(extended, "Another", NOW, 0, add_cycles=1)


def test_more_dollars_come_on_top_of_an_overshoot():
    capped = campaign("escalated", budget={"max_usd": 5})
    with pytest.raises(Refused, match=r"spent \$7.00 of \$5.00"):
        rules.resume(capped, 7)
    assert rules.resume(capped, 7, add_usd=1).budget.max_usd == 8


@pytest.mark.parametrize("written", ["nan", "inf"])
def test_what_is_no_amount_does_not_lift_the_cap(written):
    capped = campaign("escalated", budget={"max_usd": 5})
    with pytest.raises(InvalidInput, match="not an amount"):
        rules.resume(capped, 7, add_usd=float(written))


def test_the_newest_eight_objectives_are_remembered():
    grown = campaign("active")
    for number in range(10):
        grown = rules.dispatch(grown, f"objective {number}", None)
    assert [entry.cycle for entry in grown.objective_history] == [3, 4, 5, 6, 7, 8, 9, 10]
