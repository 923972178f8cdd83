"""Comparing what an agent did with what it was asked to do."""

import pytest

from engine.formations.dependencies.updates.violations import Comparison
from tests.support.dependencies import advisory, holds_in, rule_on, stock
from tests.support.manifests import holds_file, npm_project

HOLDS = holds_file({"package": "held", "max": "1.0"}, {"package": "deep", "max": "1.0"})
LOCKED = {"a": ("^1.0.0", "1.0.1"), "b": ("^1.0.0", "1.0.0"), "held": ("^1.0.0", "1.0.0")}
RELEASES = {"a": "1.1.0 1.2.0 2.0.0", "held": "1.1.0"}


def project(deep="1.0.0", **changes):
    direct = {name: it for name, it in (LOCKED | changes).items() if it}
    return npm_project(transitive={"deep": deep}, **direct)


def compared(after, policy="minor", findings=()):
    before = project() | HOLDS
    brief = rule_on(before, RELEASES, policy, findings)[1]
    return Comparison(brief, holds_in(before), stock(before), stock(after))


@pytest.mark.parametrize(
    ("after", "what", "forbidden"),
    [
        (project(a=("^2.0.0", "2.0.0")), "which is a major", True),
        (project(a=("^1.0.0", "1.0.0")), "which is backwards", True),
        (project(a=("^2.0.0", "1.0.1")), "but is locked at 1.0.1", True),
        (project(held=("^1.0.0", "1.1.0")), "past its hold at 1.0", True),
        (project(deep="1.1.0"), "past its hold at 1.0", True),
        ({"package.json": project()["package.json"]}, "can no longer be classified", True),
        (project() | {"package-lock.json": "{"}, "can no longer be classified", True),
        (project(a=("^1.0.0", "1.3.0")), "which the brief did not list", False),
        (project(b=("^1.0.0", "1.0.1")), "which the brief did not list", False),
        (project(c=("^1.0.0", "1.0.0")), "was added", False),
        (project(b=None), "was removed", False),
    ],
)
def test_going_beyond_the_brief(after, what, forbidden):
    gravest = compared(after).violations()[0]
    assert what in gravest.what
    assert gravest.forbidden is forbidden


@pytest.mark.parametrize("version", ["1.0.1", "1.1.0", "1.2.0"])
def test_stopping_short_is_within_the_brief(version):
    comparison = compared(project(deep="1.0.5", a=("^1.0.0", version)))
    assert comparison.violations() == []
    assert bool(comparison.not_applied()) == (not comparison.applied()) == (version == "1.0.1")


@pytest.mark.parametrize(("policy", "refused"), [("patch", True), ("minor", False)])
def test_only_the_patch_policy_rules_out_a_constraint_edit(policy, refused):
    comparison = compared(project(a=("^1.2.0", "1.2.0")), policy)
    assert any(it.forbidden for it in comparison.violations()) is refused
    assert comparison.applied()[0].remarks == "minor, constraint edit"


@pytest.mark.parametrize(("fix", "refused"), [("1.0.3", True), ("1.1.0", False)])
def test_a_fix_passes_a_hold_only_if_there_is_none_inside_it(fix, refused):
    comparison = compared(project(deep="1.1.0"), findings=[advisory("deep", "1.0.0", fix)])
    assert bool(comparison.violations()) is refused
