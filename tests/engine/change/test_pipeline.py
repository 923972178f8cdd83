"""What follows each stage, for every kind of change."""

import pytest

from engine.change.pipeline import Ending, Feedback, Halted, Passed, next_stage
from engine.change.requests import REVIEWED
from engine.formations.dependencies.supply_chain.payloads import AUTO_FIX
from engine.formations.dependencies.updates.payloads import MAINTAIN
from engine.formations.dependencies.vulnerabilities.payloads import REMEDIATE
from engine.formations.shipping.pipelines.formation import FIX_PIPELINE
from engine.formations.shipping.releases.payloads import RELEASE
from engine.formations.tasks.payloads import BY_OWNER
from engine.formations.upkeep.iteration.payloads import ITERATE
from stores.work.change_policy import Cause, Stage

POLICIES = (REVIEWED, BY_OWNER, ITERATE, MAINTAIN, RELEASE, REMEDIATE, FIX_PIPELINE, AUTO_FIX)
RESULTS = {
    "executed": Passed(Stage.EXECUTE),
    "repaired": Passed(Stage.REPAIR),
    "green": Passed(Stage.GATES),
    "reviewed": Passed(Stage.REVIEW),
    "checked": Passed(Stage.CHECK),
    "landed": Passed(Stage.LAND),
    "question": Halted(Ending.NEEDS_REVIEW, "Keep the old format?"),
    **{it: Feedback(it, "It is wrong.") for it in Cause},
}

FIRST_ATTEMPT = """
             task         owner        iterate      maintain     release      remediate    pipeline     auto_fix
executed     gates        gates        gates        gates        gates        gates        gates        gates
repaired     gates        gates        gates        gates        gates        gates        gates        gates
green        review       land         land         check        check        check        land         land
reviewed     land         land         land         land         land         land         land         land
checked      land         land         land         land         land         land         land         land
landed       landed       landed       landed       landed       landed       landed       landed       landed
question     needs_review needs_review needs_review needs_review needs_review needs_review needs_review needs_review
agent        failed       failed       repair       repair       failed       failed       failed       failed
guard        needs_review needs_review repair       repair       needs_review needs_review needs_review needs_review
hook         review       land         land         check        check        check        land         land
gates        review       preserved    repair       repair       preserved    preserved    preserved    check
review       preserved    preserved    repair       repair       preserved    preserved    preserved    preserved
conflict     preserved    preserved    preserved    preserved    preserved    preserved    preserved    preserved
pull_request preserved    preserved    preserved    preserved    preserved    preserved    preserved    preserved
owner        repair       repair       repair       repair       repair       repair       repair       repair
"""  # noqa: E501
WORKFLOWS, *ROWS = (line.split() for line in FIRST_ATTEMPT.strip().splitlines())


def test_the_table_covers_every_policy_and_result():
    assert [policy.workflow for policy in POLICIES] == WORKFLOWS
    assert [row[0] for row in ROWS] == list(RESULTS)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_what_follows_a_first_attempt(row):
    result, *expected = row
    assert [next_stage(policy, 1, RESULTS[result]) for policy in POLICIES] == expected


@pytest.mark.parametrize(
    ("cause", "once_they_run_out"),
    [
        ("agent", "failed"),
        ("guard", "needs_review"),
        ("gates", "preserved"),
        ("review", "preserved"),
    ],
)
def test_three_retries_make_four_attempts(cause, once_they_run_out):
    following = [next_stage(ITERATE, attempts, RESULTS[cause]) for attempts in range(1, 5)]
    assert following == ["repair", "repair", "repair", once_they_run_out]


@pytest.mark.parametrize(
    ("result", "of_a_task", "of_the_owners_landing"),
    [
        ("hook", "repair repair review", "repair repair review"),
        ("gates", "repair repair review", "repair repair preserved"),
        ("review", "repair repair preserved", "repair repair preserved"),
        ("conflict", "repair repair preserved", "repair repair preserved"),
        ("green", "review review review", "land review review"),
        ("agent", "failed failed failed", "failed failed failed"),
        ("guard", "needs_review " * 3, "needs_review " * 3),
        ("question", "needs_review " * 3, "needs_review " * 3),
    ],
)
def test_what_follows_each_attempt_with_two_repairs(result, of_a_task, of_the_owners_landing):
    for policy, expected in ((REVIEWED, of_a_task), (BY_OWNER, of_the_owners_landing)):
        following = [next_stage(policy.but(repairs=2), n, RESULTS[result]) for n in (1, 2, 3)]
        assert following == expected.split()


def test_the_name_of_a_policy_decides_nothing():
    for policy in POLICIES:
        for result in RESULTS.values():
            renamed = policy.but(workflow="something else")
            assert next_stage(renamed, 1, result) is next_stage(policy, 1, result)


def test_attempts_that_the_owner_asked_for_use_no_repair_and_are_reviewed():
    policy, red = REVIEWED.but(repairs=1), RESULTS[Cause.GATES]
    assert next_stage(policy, 3, red, free=2) is Stage.REPAIR
    assert next_stage(policy, 4, red, free=2) is Stage.REVIEW
    assert next_stage(policy, 9, RESULTS[Cause.OWNER]) is Stage.REPAIR
    assert next_stage(BY_OWNER, 2, RESULTS["green"], free=1) is Stage.REVIEW
