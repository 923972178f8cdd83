"""`landing: pr`, with real git, a bare origin and a scripted gh."""

import pytest

from engine.control.activity.emit import reconcile
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.upkeep import improvement
from engine.control.work import follow_ups, item_controls
from engine.control.work.submission import Scheduling
from engine.control.work.tasks import NewTask, submit_task
from engine.hosting.demand import has_work
from stores.errors import FoundryError
from stores.events import Throttle
from stores.work.items import State
from tests.support.campaigns import DONE, advance, definition, in_turn, proved
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.iteration import script_iteration
from tests.support.releases import installed
from tests.support.waiting import eventually
from tests.support.world import DEFECT, WRITES_A_FILE

REVIEW = {"verdict": "remainder", "summary": "Sound; ask @ada.", "gaps": ["No docs yet"]}


@pytest.fixture(autouse=True)
def by_pull_request(world, github):
    world.register("app", landing="pr")


async def test_checked_work_is_proposed_and_waits_holding_nothing(store, world, repo, github, task):
    world.agent(review=REVIEW)
    world.home.pacing.write_text('{"max_running": 1}')
    trunk = repo.tip()

    item, other = await task(), await task("Add another for @ada")

    first, second = github["pulls"]
    assert (item.state, item.reason) == (State.RUNNING, f"awaiting merge: {first['url']}")
    assert (other.outcome.pull_request.number, second["title"]) == (2, "Add another for @\u200bada")
    assert (first["title"], first["baseRefName"]) == ("Add a file", "main")
    for said in (
        "Sound; ask @\u200bada.",
        "No docs yet",
        "| `check` | `test ! -e broken` | passed |",
    ):
        assert said in first["body"]
    assert f"{item.id}.txt" in repo.origin.files(first["headRefName"])
    assert (repo.tip(), repo.origin.tip(), repo.worktrees()) == (trunk, trunk, [])
    assert not world.events("task_run_completed")
    assert not await has_work(store)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
async def test_a_merge_lands_it_and_a_revert_is_proposed_too(
    store, world, repo, github, task, finish, method
):
    trunk, item = repo.tip(), await task()
    repo.colleague().publish({"meanwhile": ""})
    merged = github.merge(method=method)

    item = await finish(item)

    assert (item.state, item.outcome.landed_commit) == (State.LANDED, merged)
    assert (item.outcome.land_blocked, item.outcome.preservation_ref) == (None, None)
    assert world.completion(item.id)["landed"]
    assert (repo.tip(), repo.branches(), repo.origin.branches()) == (trunk, ["main"], ["main"])

    revert = await finish(await follow_ups.revert(store, [item.id], "It was wrong"))
    assert repo.origin.tip() == merged
    github.merge(2)
    assert (await finish(revert)).state is State.LANDED
    assert repo.origin.files() == repo.files() | {"meanwhile"}


async def test_a_reviewers_commit_is_not_taken_for_the_items(repo, github, task, finish):
    item, clone = await task(), repo.colleague()
    clone.git("checkout", item.outcome.pull_request.branch)
    clone.publish({"nit": ""})
    clone.git("checkout", "main")
    github.merge(method="rebase")

    assert (await finish(item)).outcome.landed_commit == repo.origin.tip("main^")


async def test_a_dependant_starts_only_from_the_merge(store, repo, github, task, finish):
    first = await task()
    second = await task("Build on it", scheduling=Scheduling(after=(first.id,)))
    assert (second.state, second.reason) == (State.QUEUED, f"waits on {first.id}")

    github.merge()
    second = await finish(second)

    assert f"{first.id}.txt" in repo.origin.files(second.outcome.pull_request.branch)


async def test_closing_it_cancels_the_item_and_keeps_the_work(store, world, github, task, finish):
    world.agent(review=REVIEW)
    item = await task()
    dependant = await task("Build on it", scheduling=Scheduling(after=(item.id,)))
    github.close()

    item = await finish(item)

    assert (item.state, item.outcome.land_blocked) == (State.CANCELLED, "pull_request_closed")
    assert world.completion(item.id)["landed"] is False
    assert (await fresh(store, dependant)).state is State.NEEDS_DECISION
    again = await finish(await follow_ups.land(store, [item.id]))
    assert again.outcome.pull_request.number == 2
    assert "Sound; ask" in github["pulls"][1]["body"]


async def test_a_merge_into_another_branch_is_no_landing(github, task, finish):
    item = await task()
    github.change(1, state="MERGED", baseRefName="next")

    item = await finish(item)

    assert (item.state, item.outcome.landed_commit) == (State.CANCELLED, None)
    assert "was merged into next instead" in item.reason


async def test_the_owners_unpushed_commits_stay_here(store, world, repo, github, task, finish):
    private = repo.commit({"private": ""})
    world.register("app", landing="ask")
    built_on_it = await task()
    world.register("app", landing="pr", push=True)

    await finish(await follow_ups.land(store, [built_on_it.id]))
    github.merge()
    await task("After the trunks have diverged")

    assert [pull["state"] for pull in github["pulls"]] == ["MERGED", "OPEN"]
    assert "private" not in repo.origin.git("log", "--all", "--name-only")
    assert (await fresh(store, built_on_it)).state is State.LANDED
    assert repo.tip() == private


async def test_it_is_rebased_and_gated_if_trunk_moved(world, repo, github, task):
    clone = repo.colleague()
    moved = clone.commit({"meanwhile": ""})
    world.agent(f"{WRITES_A_FILE}; unset GIT_CONFIG_COUNT; git -C {clone.path} push -q")

    branch = (await task()).outcome.pull_request.branch

    assert repo.origin.tip(f"{branch}^") == moved
    assert repo.tip(branch) == repo.origin.tip(branch)


async def test_work_that_would_not_land_is_not_proposed(world, repo, github, task):
    assert (await task(no_land=True)).outcome.land_blocked == "awaiting_owner"
    world.agent(review=DEFECT)
    assert (await task()).state is State.PRESERVED
    assert (github["pulls"], repo.origin.branches()) == ([], ["main"])


@pytest.mark.parametrize(
    ("fault", "blocked", "said"),
    [
        ("login", "pull_request_failed", "gh is not logged in"),
        ("outage", "pull_request_failed", "HTTP 502"),
        ("hook", "push_failed", "no branches today"),
    ],
)
async def test_a_failure_to_propose_preserves_it(repo, github, task, fault, blocked, said):
    github["login"] = None if fault == "login" else "valid"
    github["faults"] = {"pr create": "down"} if fault == "outage" else {}
    if fault == "hook":
        repo.origin.hook("pre-receive", "echo no branches today; exit 1")

    item = await task()

    assert (item.state, item.outcome.land_blocked) == (State.PRESERVED, blocked)
    assert said in item.reason
    assert f"{item.id}.txt" in repo.files(item.outcome.preservation_ref)
    assert github["pulls"] == []


async def test_one_that_was_opened_unawares_is_not_opened_again(store, github, task, finish):
    github["faults"] = {"pr create": "down"}
    item = await task()
    github["faults"] = {}
    head = item.outcome.preservation_ref
    url = github.open_pull(head, "main", "Add a file", "")["url"]

    again = await finish(await follow_ups.land(store, [item.id]))

    assert (again.state, f"{url} is still open" in again.reason) == (State.PRESERVED, True)
    assert len(github["pulls"]) == 1
    github.close()
    landing = await finish(await follow_ups.land(store, [again.id]))
    assert landing.outcome.pull_request.number == 2


async def test_without_gh_nothing_is_spent(world, github, task):
    github.gh.unlink()

    with pytest.raises(FoundryError, match="gh is not installed"):
        await task()
    assert world.calls() == []


async def test_it_outlasts_an_outage_and_reconciling_looks_at_once(store, github, task, finish):
    item = await task()
    github.merge()
    github["login"] = None
    assert "cannot check: gh is not logged in" in (await finish(item)).reason

    async with engine_running(store):
        await eventually(lambda: github["calls"].count("pr view") >= 3)
        github["login"] = "valid"
        await reconcile(store)
        assert (await finished(store, item)).state is State.LANDED


async def test_it_waits_its_turn_at_the_repository(store, world, github, task):
    item, barrier = await task(), world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    async with engine_running(store):
        other = await submit_task(store, NewTask("app", "Take a while"))
        await eventually(barrier.is_reached)
        github.merge()
        root = await reconcile(store)
        await eventually(lambda: world.events("work_reconcile_completed"), root.id)
        assert (await fresh(store, item)).reason.startswith("awaiting merge")
        barrier.open()
        assert (await finished(store, item)).state is State.LANDED
    assert world.calls(other.id) == ["execution", "review"]


async def test_stopping_it_leaves_the_pull_request_to_the_owner(store, github, task, finish):
    item = await task()

    item = await finish(await item_controls.stop(store, [item.id]))

    assert (item.state, item.outcome.pull_request.number) == (State.CANCELLED, 1)
    assert item.outcome.preservation_ref == github["pulls"][0]["headRefName"]


@pytest.mark.parametrize(("merges", "status"), [(True, "completed"), (False, "paused")])
async def test_a_campaign_goes_on_only_once_it_merges(store, world, github, merges, status):
    world.agent(proved(), formation=in_turn(advance("Step 1"), DONE))
    await campaign_definitions.add(store, campaign_definitions.definition_from(definition()))
    await campaigns.advance(store, "adopt")
    await run_until_idle(store)
    assert world.calls() == ["formation", "execution", "review"]

    github.merge() if merges else github.close()
    await run_until_idle(store)

    assert world.query("SELECT status FROM campaigns") == [status]
    assert world.calls().count("formation") == 1 + merges


async def test_the_night_reports_at_once_and_proposes_nothing_twice(store, world, repo, github):
    script_iteration(world, execution=f"{WRITES_A_FILE}; echo 2.0 > VERSION")
    install = {"command": f"cat VERSION >> {world.root / 'installed'}"}
    world.register("app", actions={"iterate": True, "maintain": True}, install=install)

    for _ in range(2):
        await improvement.run_cycle(store)
        await run_until_idle(store)

    first, _ = (it["payload"] for it in world.events("maintenance_summary_written"))
    assert (first["headline"], first["success"]) == ("1 project: 1 awaiting merge", True)
    assert github["pulls"][0]["url"] in first["markdown"]
    assert (len(github["pulls"]), world.calls().count("execution")) == (2, 2)
    assert not world.events("project_changes_pushed")
    github.merge()
    await run_until_idle(store)
    assert installed(world) == ["2.0"]


async def test_an_open_iteration_does_not_cost_later_nights_their_maintenance(store, world, github):
    script_iteration(world)
    world.register("app", actions={"iterate": True, "maintain": True})
    await improvement.run_cycle(store)
    await run_until_idle(store)
    github.merge(2)
    await run_until_idle(store)

    await improvement.run_cycle(store)
    await run_until_idle(store)

    opened = [it["payload"]["workflow"] for it in world.events("pull_request_opened")]
    assert opened == ["iterate", "maintain", "maintain"]


async def test_a_strategic_run_stops_at_its_first_pull_request(store, world, github, finish):
    area = {"area": "parsing", "severity": 5, "category": "design"}
    script_iteration(world, strategy={"areas": [area, area]})

    await finish(await improvement.iterate(store, "app", strategic=True))

    assert (len(github["pulls"]), world.calls().count("execution")) == (1, 1)


async def test_a_dry_run_proposes_nothing(store, world, repo, github, finish):
    script_iteration(world)

    item = await finish(await improvement.iterate(store, "app", throttle=Throttle.DRY_RUN))

    assert (item.state, github["calls"], repo.origin.branches()) == (State.LANDED, [], ["main"])
