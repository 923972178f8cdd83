"""Releases, their pipelines and their installs, with real git and a bare origin."""

from datetime import timedelta

import pytest

from engine.control.activity.emit import emit
from engine.control.upkeep import shipping
from engine.control.upkeep.shipping import Bump
from engine.control.work import follow_ups, pacing
from stores import times
from stores.errors import Refused
from stores.events import Throttle
from stores.work.items import State
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.github import WORKFLOW
from tests.support.releases import BUMPS, installed, make_releasable, tags
from tests.support.waiting import eventually

FIXED_ON_TRUNK = {"vulnerable": True, "dirty": False}


@pytest.fixture(autouse=True)
def releasable(world, repo, github):
    make_releasable(world, repo)


@pytest.fixture
def release(store, finish):
    async def run(bump=Bump.PATCH, **options):
        return await finish(await shipping.release(store, "app", bump, **options))

    return run


def said(world, event_type):
    return [event["payload"] for event in world.events(event_type)]


async def test_it_is_prepared_landed_tagged_and_installed(world, repo, release):
    repo.git("checkout", "-b", "experiment")
    repo.write({"VERSION": "the-owners-draft"})

    item = await release(Bump.MINOR)

    assert item.state is State.LANDED, item.reason
    assert repo.origin.tip("v1.3.0^{commit}") == repo.origin.tip() == repo.tip()
    assert repo.git("cat-file", "-t", "v1.3.0") == "tag"
    assert (repo.subjects()[0], repo.show("VERSION")) == ("Release v1.3.0", "1.3.0")
    assert (installed(world), repo.status()) == (["1.3.0"], " M VERSION")
    [done] = said(world, "release_completed")
    assert (done["release"], done["new_tag"], done["success"]) == ("manual", "v1.3.0", True)
    assert said(world, "release_pipeline_completed")[0]["conclusion"] == "no_pipeline"
    assert world.calls() == ["execution"]


async def test_the_agent_may_choose_the_version_and_need_change_nothing(world, repo, release):
    world.agent("echo 'The files are ready.'; echo '`v2.0.0`'")
    trunk = repo.tip()

    assert (await release(None)).state is State.LANDED
    assert repo.origin.tip("v2.0.0^{commit}") == repo.tip() == trunk


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{BUMPS}\ntouch broken", "required gate failed: check"),
        ("echo 9 > VERSION; echo v9.0.0", "a patch release after v1.2.3 is v1.2.4"),
        ("echo 1.2.4 > VERSION; echo 'CI is red.'; echo none", "named no tag: CI is red."),
        ("echo 'I could not.'", "named no tag"),
        (f"{BUMPS}\ngit tag v1.2.4", "already exists in your repository"),
    ],
)
async def test_a_faulty_preparation_is_neither_landed_nor_tagged(world, repo, release, script, why):
    world.agent(script)
    trunk = repo.tip()

    item = await release()

    assert why in item.reason
    assert item.state in (State.PRESERVED, State.FAILED)
    assert (repo.origin.tip(), tags(repo.origin), installed(world)) == (trunk, ["v1.2.3"], [])
    assert said(world, "release_completed")[0]["success"] is False


async def test_what_can_be_refused_for_free_is(store, world, repo, release):
    repo.commit({"private": ""})
    assert "unpushed commits of yours" in (await release()).reason
    repo.git("push", "origin", "HEAD", "HEAD:refs/heads/side")
    repo.origin.git("tag", "v1.2.4", repo.origin.git("commit-tree", "-m", "Other", "side^{tree}"))
    assert "v1.2.4 already exists on origin" in (await release()).reason
    repo.git("rm", "AGENTS.md")
    repo.publish({"more": ""})
    assert "main has no AGENTS.md" in (await release()).reason
    world.register("app", push=True)
    with pytest.raises(Refused, match="does not have the release action"):
        await release()
    await emit(store, "release_requested", "app", {})
    await run_until_idle(store)
    assert "does not have the release action" in said(world, "release_completed")[-1]["summary"]
    assert world.calls() == []


async def test_without_push_nothing_leaves_the_machine(world, repo, github, release):
    world.register("app", actions={"release": True})
    published = repo.origin.git("for-each-ref")

    assert "released v1.2.4 on this machine only" in (await release()).reason
    assert (repo.tip("v1.2.4^{commit}"), installed(world)) == (repo.tip(), ["1.2.4"])
    assert (repo.origin.git("for-each-ref"), github["calls"]) == (published, [])


@pytest.mark.parametrize("way", ["resume", "release"])
async def test_a_rejected_tag_is_pushed_later_for_free(store, world, repo, release, finish, way):
    repo.origin.hook("update", 'case $1 in refs/tags/*) echo "tags are protected"; exit 1; esac')
    item = await release()
    assert (item.state, "tags are protected" in item.reason) == (State.FAILED, True)
    assert (tags(repo.origin), installed(world)) == (["v1.2.3"], [])
    repo.origin.hook("update", "true")

    again = await (
        finish(await follow_ups.resume(store, [item.id])) if way == "resume" else release()
    )

    assert again.state is State.LANDED
    assert (tags(repo.origin), world.calls()) == (["v1.2.3", "v1.2.4"], ["execution"])
    assert (await fresh(store, item)).state is State.LANDED


async def test_a_tag_that_appears_meanwhile_is_not_moved(world, repo, release):
    theirs = repo.origin.tip()
    repo.origin.hook("post-receive", f"git tag v1.2.4 {theirs}")

    item = await release()

    assert (item.state, "never moves a tag" in item.reason) == (State.FAILED, True)
    assert (repo.origin.tip("v1.2.4"), tags(repo)) == (theirs, ["v1.2.3"])


async def test_what_the_owner_lands_is_tagged_for_free(store, world, repo, release, finish):
    world.register("app", landing="ask")
    item = await release()
    assert (item.state, tags(repo)) == (State.PRESERVED, ["v1.2.3"])
    assert "`foundry release app` tags it" in item.reason
    await finish(await follow_ups.land(store, [item.id]))

    assert (await release(None)).state is State.LANDED
    assert (repo.origin.tip("v1.2.4^{commit}"), world.calls()) == (repo.tip(), ["execution"])


@pytest.mark.parametrize("merges", [True, False])
async def test_by_pull_request_the_merge_is_tagged(world, repo, github, release, finish, merges):
    world.register("app", landing="pr", actions={"release": True})
    item = await release()
    assert "is a release that is awaiting merge" in (await release()).reason
    assert tags(repo.origin) == ["v1.2.3"]

    merged = github.merge(method="merge") if merges else github.close()
    item = await finish(item)

    if merges:
        assert (item.state, repo.origin.tip("v1.2.4^{commit}")) == (State.LANDED, merged)
    else:
        assert (item.state, tags(repo.origin)) == (State.CANCELLED, ["v1.2.3"])
    assert installed(world) == ["1.2.4"] * merges


class TestWatching:
    @pytest.fixture
    async def watching(self, store, world, repo, clock):
        """A release that is waiting for its pipeline, and a way to let time pass."""
        repo.publish(WORKFLOW)

        async def is_waiting():
            return (await fresh(store, item)).parked

        async def after(**span):
            clock.set((times.now() + timedelta(**span)).isoformat())
            return await finished(store, item)

        async with engine_running(store):
            item = await shipping.release(store, "app", Bump.PATCH)
            await eventually(is_waiting)
            yield after

    async def test_only_the_tags_own_runs_count(self, store, world, repo, github, watching):
        assert (await pacing.slots(store)).running == 0
        github.workflow_run("v1.2.4", "failure", commit=repo.tip("v1.2.3"))
        github.workflow_run("v1.2.4", "success", name="Publish")
        github.workflow_run("main", "failure")

        assert (await watching(minutes=1)).state is State.LANDED
        assert installed(world) == ["1.2.4"]

    async def test_a_tag_without_runs_is_judged_by_its_commit(self, world, github, watching):
        github.workflow_run("main", "success")

        assert (await watching(minutes=4)).state is State.LANDED

    async def test_after_a_failure_resuming_watches_again(self, store, world, github, watching):
        run = github.workflow_run("v1.2.4", "failure")
        item = await watching(minutes=1)
        assert (item.state, str(run) in item.reason, installed(world)) == (State.FAILED, True, [])

        github.conclude("success")
        [again] = await follow_ups.resume(store, [item.id])

        assert (await finished(store, again)).state is State.LANDED
        assert (installed(world), world.calls()) == (["1.2.4"], ["execution"])

    @pytest.mark.parametrize(
        ("trouble", "minutes", "conclusion", "why"),
        [
            (lambda github: None, 4, "absent", "no workflow ran"),
            (lambda github: github.workflow_run("v1.2.4", ""), 61, "in_progress", "after an hour"),
            (lambda github: github.gh.unlink(), 1, "unknown", "gh is not installed"),
            (lambda github: github.set(login=None), 1, "unknown", "gh is not logged in"),
            (lambda github: github.set(faults={"run list": "down"}), 61, "unknown", "HTTP 502"),
        ],
    )
    async def test_it_is_bounded(self, world, github, watching, trouble, minutes, conclusion, why):
        trouble(github)

        item = await watching(minutes=minutes)

        assert (item.state, why in item.reason, installed(world)) == (State.FAILED, True, [])
        [done] = said(world, "release_pipeline_completed")
        assert (done["status"], done["conclusion"]) == ("failure", conclusion)


async def test_under_ask_an_automatic_tag_waits_for_the_owner(store, world, repo, finish):
    world.register("app", landing="ask")
    world.agent("echo v1.2.4")
    await emit(store, "release_requested", "app", {"bump": "patch", "cve": "CVE-1"})
    await run_until_idle(store)
    [item_id] = world.query("SELECT id FROM items")
    assert "waits for you (awaiting_owner)" in said(world, "release_completed")[0]["summary"]
    assert tags(repo) == tags(repo.origin) == ["v1.2.3"]

    await finish(await follow_ups.resume(store, [item_id]))

    assert (repo.origin.tip("v1.2.4^{commit}"), world.calls()) == (repo.tip(), ["execution"])


class TestAutomatic:
    @pytest.fixture
    def advisories(self, store):
        async def report(*ids, throttle=Throttle.FULL):
            for cve in ids:
                await emit(
                    store, "vulnerability_detected", "app", {"cve": cve} | FIXED_ON_TRUNK, throttle
                )
            await run_until_idle(store)

        return report

    async def test_several_advisories_cut_one_release(self, world, repo, advisories):
        await advisories("CVE-1", "CVE-2", "CVE-3")

        assert (tags(repo.origin), installed(world)) == (["v1.2.3", "v1.2.4"], ["1.2.4"])
        [done] = said(world, "release_completed")
        assert (done["release"], done["cve"], world.calls()) == ("patch", "CVE-1", ["execution"])

    @pytest.mark.parametrize("landing", ["ask", "pr"])
    async def test_one_that_is_waiting_holds_off_the_next(self, world, advisories, landing):
        world.register("app", landing=landing)

        await advisories("CVE-1", "CVE-2")

        assert world.calls() == ["execution"]

    async def test_a_trunk_that_was_tagged_elsewhere_is_released(self, world, repo, advisories):
        repo.origin.git("tag", "--annotate", "--message", "Theirs", "v1.3.0", "main")

        await advisories("CVE-1")

        assert (world.calls(), world.events("release_completed")) == ([], [])

    async def test_it_needs_the_release_action(self, world, repo, advisories):
        world.register("app", push=True)

        await advisories("CVE-1")

        assert (world.calls(), tags(repo), world.events("release_completed")) == (
            [],
            ["v1.2.3"],
            [],
        )

    async def test_a_dry_run_changes_nothing(self, world, repo, github, advisories, release):
        before = repo.git("for-each-ref"), repo.origin.git("for-each-ref")

        await advisories("CVE-1", throttle=Throttle.DRY_RUN)
        await release(throttle=Throttle.DRY_RUN)

        assert (repo.git("for-each-ref"), repo.origin.git("for-each-ref")) == before
        assert (world.calls(), github["calls"], installed(world)) == ([], [], [])
        assert [done["dry_run"] for done in said(world, "local_install_completed")] == [True, True]


async def test_a_failed_install_fails_the_release(world, repo, release):
    world.register("app", install={"command": "echo no compiler >&2; exit 7"}, installs_skill=True)

    item = await release()

    assert (item.state, tags(repo.origin)) == (State.FAILED, ["v1.2.3", "v1.2.4"])
    assert "exited 7: no compiler" in item.reason
    assert not world.events("local_skill_install_completed")
