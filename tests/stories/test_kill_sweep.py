"""Killed at any instant, Foundry loses nothing and pays for nothing twice."""

import random

import pytest

from engine.change.worktree import pool
from tests.support.kill_sweep import (
    CampaignSweep,
    ConfinedSweep,
    InitiativeSweep,
    NightSweep,
    RedTrunkSweep,
    RepairSweep,
    TaskSweep,
    WarmSweep,
)
from tests.support.kill_sweep_queue import QueueSweep

pytestmark = pytest.mark.crashes

SHARDS = 4


@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_kill_at_every_commit_and_around_every_effect(world, shard):
    sweep = TaskSweep(world, eventful=True)
    points = sweep.named_points()
    for effect in ("worktree", "commit", "cherry-pick", "push", "merge"):
        assert any(f"/git {effect}: during" in point for point in points)
    sweep.kill_at(points[shard::SHARDS])
    assert sweep.kills == len(points[shard::SHARDS])


def test_a_kill_around_a_landing_that_is_not_pushed(world):
    sweep = TaskSweep(world, eventful=False)
    points = [point for point in sweep.named_points() if "/git merge" in point]
    sweep.kill_at(points)
    assert sweep.kills == 3


@pytest.mark.parametrize("eventful", [True, pytest.param(False, marks=pytest.mark.long)])
def test_kills_at_random_instants(world, eventful):
    sweep = TaskSweep(world, eventful)
    sweep.kill_at_random(16, random.Random(f"seed {eventful}"))
    assert sweep.kills == 16


@pytest.mark.parametrize("shard", range(2))
def test_a_kill_at_every_kind_of_point_of_a_repair(world, shard):
    sweep = RepairSweep(world)
    own = ("Retry Execution", "Route Gate Result", "Finalize Task")
    named = [point for point in dict.fromkeys(sweep.named_points()) if point.startswith(own)]
    points = [it for it in named if "/git " not in it or ": during" in it]
    for part in ("process: spawned", "markers/git"):
        assert any(part in point for point in points)
    sweep.kill_at(points[shard::2])
    assert sweep.kills == len(points[shard::2])


@pytest.mark.parametrize("shard", range(2))
@pytest.mark.long
def test_a_kill_while_finding_whose_fault_a_red_gate_is(world, shard):
    sweep = RedTrunkSweep(world)
    own = ("Run Verify Gates", "Check Trunk", "Take Up Work")
    named = [point for point in dict.fromkeys(sweep.named_points()) if point.startswith(own)]
    kinds = ("process: spawned", "git worktree: during", "commit: before", "commit: after")
    points = [it for it in named if any(kind in it for kind in kinds)][shard::2]
    assert any("verify-base" in point for point in points)
    sweep.kill_at(points)
    assert sweep.kills == len(points)


@pytest.mark.long
def test_a_kill_while_a_warm_worktree_is_leased_or_given_back(world):
    sweep = WarmSweep(world)
    sweep.named_points()  # So that the next run is a warm one.
    points = [it for it in sweep.named_points() if "Prepare Worktree" in it or "put-away" in it]
    assert any("put-away/git worktree: during" in point for point in points)
    for point in points:  # A kill may cost the slot, and a cold run passes other points.
        if not pool.every_slot(world.home):
            sweep.named_points()
        sweep.kill_at([point])
    assert sweep.kills == len(points)


def test_a_kill_around_each_confined_command(world):
    sweep = ConfinedSweep(world)
    own = ("Prepare Worktree", "Run Verify Gates")
    named = [point for point in sweep.named_points() if point.startswith(own)]
    points = [it for it in named if "process: " in it or "/git commit: " in it]
    sweep.kill_at(points)
    assert sweep.kills == len(points) == 9


def test_kills_at_a_sample_of_the_points_of_a_merge_queue(world):
    sweep = QueueSweep(world)
    # Only the first round is sure to be reached, since how many follow depends on who is quicker.
    named = sorted({it for it in sweep.named_points() if it.startswith("Finalize Task/round-0/")})
    for effect in ("cherry-pick", "commit", "push", "merge"):
        assert any(f"/git {effect}: during" in point for point in named)
    sweep.kill_at(random.Random("seed").sample(named, 9))
    assert sweep.kills == 9


@pytest.mark.long
def test_kills_at_random_instants_with_four_changes_in_flight(world):
    sweep = QueueSweep(world)
    sweep.kill_at_random(6, random.Random("seed"))
    assert sweep.kills == 6


@pytest.mark.long
def test_a_kill_at_every_point_that_a_campaign_adds(world):
    sweep = CampaignSweep(world)
    own = ("Advance Campaign", "Request Campaign Advance", "Scheduler")
    points = [point for point in dict.fromkeys(sweep.named_points()) if point.startswith(own)]
    assert any("formed/process: spawned" in point for point in points)
    sweep.kill_at(points)
    assert sweep.kills == len(points)


@pytest.mark.long
def test_kills_at_random_instants_of_a_three_cycle_campaign(world):
    sweep = CampaignSweep(world)
    sweep.kill_at_random(12, random.Random("seed"))
    assert sweep.kills == 12


@pytest.mark.long
def test_kills_at_a_sample_of_the_points_of_a_nightly_cycle(world):
    sweep = NightSweep(world)
    points = random.Random("seed").sample(list(dict.fromkeys(sweep.named_points())), 24)
    sweep.kill_at(points)
    assert sweep.kills == 24


@pytest.mark.long
def test_a_kill_at_every_kind_of_point_that_an_initiative_adds(world, monkeypatch):
    sweep = InitiativeSweep(world, monkeypatch)
    own = ("Survey Initiative", "Steer Initiative", "Close Initiative", "Scheduler")
    named = [point for point in dict.fromkeys(sweep.named_points()) if point.startswith(own)]
    # The first of each kind stands for the rest, and a kill during a git command for its others.
    points = [it for it in named if it.endswith("#1") and ("/git " not in it or ": during" in it)]
    for block in own[:3]:
        assert any(it.startswith(block) and "process: spawned" in it for it in points)
    sweep.kill_at(points)
    assert sweep.kills == len(points)
