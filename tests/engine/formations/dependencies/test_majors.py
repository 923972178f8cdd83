"""The majors lane's decisions."""

import shlex

import pytest

from engine.formations.dependencies.updates.majors import MajorCaps, ProjectMajors, plan, task_for
from stores.work.items import State
from tests.foundry_tui.support_ledger import work_item
from tests.support.dependencies import advisory, rule_on
from tests.support.manifests import npm_project

OBJECTIVE = "Upgrade a from 1.0.0 to 2.0.0 in app: adapt call sites, keep all gates green"


def majors_of(project="app", packages="a", policy="major", vulnerable="", folders=("",), **facts):
    locked, files = dict.fromkeys(packages, ("^1", "1.0.0")), {}
    for folder in folders:
        files |= npm_project(folder, **locked)
    findings = [advisory(name, "1.0.0", "2.0.0") for name in vulnerable]
    brief = rule_on(files, dict.fromkeys(packages, "2.0.0"), policy, findings)[1]
    return ProjectMajors(project, brief, **{"maintained": True} | facts)


def decided(**facts):
    [upgrade] = plan([majors_of(**facts)], MajorCaps())
    return upgrade


@pytest.mark.parametrize(
    ("facts", "status"),
    [
        ({}, "dispatch"),
        ({"policy": "minor"}, "proposed"),
        ({"policy": "patch", "vulnerable": "a"}, "dispatch"),
        ({"maintained": False}, "deferred"),
        ({"policy": "minor", "maintained": False}, "proposed"),
    ],
)
def test_the_policy_and_the_night_decide(facts, status):
    upgrade = decided(**facts)
    assert (upgrade.status, upgrade.objective) == (status, OBJECTIVE)


@pytest.mark.parametrize(
    ("state", "outcome", "has_branch", "status", "resumes"),
    [
        (State.QUEUED, {}, False, "deduped", False),
        (State.HELD, {}, False, "deduped", False),
        (State.PRESERVED, {}, True, "dispatch", True),
        (State.PRESERVED, {"land_blocked": "trunk_moved_conflict"}, True, "dispatch", True),
        (State.PRESERVED, {"land_blocked": "awaiting_owner"}, True, "deduped", False),
        (State.PRESERVED, {}, False, "deferred", False),
        (State.NEEDS_DECISION, {}, True, "deduped", False),
        (State.CANCELLED, {}, True, "deduped", False),
        (State.FAILED, {}, False, "dispatch", False),
    ],
)
def test_an_earlier_try_decides(state, outcome, has_branch, status, resumes):
    item = work_item(OBJECTIVE, state, **outcome)
    upgrade = decided(history=[item], with_branch=[item.id] * has_branch)
    assert (upgrade.status, upgrade.resumes) == (status, item.id if resumes else None)


@pytest.mark.parametrize(
    "other", [("app", "a", "1.0.0", "2.0.1"), ("app", "ab", "1.0.0", "2.0.0")], ids=str
)
def test_another_package_or_target_is_another_upgrade(other):
    item = work_item(task_for(*other)[0], State.PRESERVED)
    upgrade = decided(history=[item], with_branch=[item.id])
    assert (upgrade.status, upgrade.resumes) == ("dispatch", None)


def test_the_policy_applies_to_a_continuation_too():
    item = work_item(OBJECTIVE, State.PRESERVED)
    upgrade = decided(policy="minor", history=[item], with_branch=[item.id])
    assert (upgrade.status, upgrade.resumes) == ("proposed", None)


def test_what_the_owner_reverted_is_not_done_again():
    item = work_item(OBJECTIVE, State.LANDED)
    assert decided(history=[item], reverted=[item.id]).status == "deduped"


def test_the_caps_fall_on_names_in_order_after_security_fixes():
    projects = [majors_of("z", "ab", vulnerable="b"), majors_of("y", "abc")]
    planned = plan(projects, MajorCaps(per_project=2, per_night=3))
    assert [f"{it.project} {it.package} {it.status}" for it in planned] == [
        *("z b dispatch", "y a dispatch", "y b dispatch", "y c overflow", "z a overflow"),
    ]
    assert [it.reason for it in planned[3:]] == [
        "FOUNDRY_MAJOR_TASKS_PER_PROJECT is 2",
        "FOUNDRY_MAJOR_TASKS_PER_NIGHT is 3",
    ]


def test_one_task_covers_a_package_in_several_manifests():
    planned = plan([majors_of(folders=("", "web/"))], MajorCaps())
    assert [it.status for it in planned] == ["dispatch", "deduped"]


def test_the_command_survives_a_shell():
    objective, command = task_for("it's $HOME", "@scope/a", "1.0.0", "2.0.0")
    assert shlex.split(command) == ["foundry", "task", "it's $HOME", objective]
