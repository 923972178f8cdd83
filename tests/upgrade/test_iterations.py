"""Iterations that the release began. They have no reviewer, and a red gate sends them back."""

import pytest

from tests.upgrade.iterating import check_iteration, submit_iteration

pytestmark = pytest.mark.upgrade


@pytest.mark.parametrize("attempt", ["in_first_try", "in_retry"])
def test_mid_agent(upgrade, attempt):
    item = submit_iteration(upgrade, **{attempt: upgrade.barrier})
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    check_iteration(upgrade, item)


@pytest.mark.parametrize("sign", ["broken", "made"], ids=["going red", "after the retry"])
def test_mid_gate(upgrade, sign):
    upgrade.in_gate(f"if [ -e {sign} ]; then {upgrade.barrier}; fi")
    item = submit_iteration(upgrade)
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    check_iteration(upgrade, item)


@pytest.mark.parametrize("point", ["git push: before", "git merge: before"])
def test_mid_landing(upgrade, point):
    item = submit_iteration(upgrade)
    upgrade.release_dies_at(f"Commit and Push/land-0/{point} #1")

    upgrade.finish()

    check_iteration(upgrade, item)


def test_mid_gate_after_a_rebase(upgrade, repo):
    upgrade.in_gate(f"if [ -e theirs ]; then {upgrade.barrier}; fi")
    item = submit_iteration(upgrade)
    upgrade.release_dies_at("Retry Execution/commit: after #1")
    repo.colleague().publish({"theirs": "Meanwhile\n"})
    upgrade.release_stops_at_barrier()

    upgrade.finish()

    check_iteration(upgrade, item, rebases=1)
