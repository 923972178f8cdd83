"""`foundry pipeline`, and the install that follows a push."""

from datetime import timedelta

import pytest

from engine.control.upkeep import improvement, shipping
from engine.formations.shipping.installs.formation import install_script, skill_script, skipped
from stores import times
from stores.errors import FoundryError
from stores.events import Throttle
from stores.settings.registry import Project
from stores.work.items import State
from tests.support.engine import engine_running, finished, fresh, run_until_idle
from tests.support.waiting import eventually


@pytest.fixture
def check(store, github, finish):
    async def run(**options):
        return await finish(await shipping.check_pipeline(store, "app", **options))

    return run


def last(world, event_type):
    return world.events(event_type)[-1]["payload"]


async def test_only_the_newest_runs_of_trunks_own_count(world, repo, github, check):
    github.workflow_run("main", "failure", name="Retired")
    repo.publish({"fix": ""})
    github.workflow_run("main", "failure")
    passed = github.workflow_run("main", "success")
    github.workflow_run("main", "skipped", name="Deploy")
    github.workflow_run("main", "failure", commit="f" * 40, event="pull_request")
    github.workflow_run("main", "failure", name="Dependabot Updates", event="dynamic")
    github.workflow_run("main", "failure", name="Triage", event="issues")
    for _ in range(100):  # As many as gh is asked for.
        github.workflow_run("main", "failure", commit="f" * 40, name="Stale", event="schedule")

    assert (await check()).state is State.LANDED
    checked = last(world, "pipeline_checked")
    assert (checked["passing"], checked["run_id"], world.calls()) == (True, passed, [])


async def test_a_failure_is_fixed_from_its_log_and_landed(world, repo, github, check):
    world.register("app", push=True)
    github.workflow_run("main", "failure", name="Lint", log="E501 line too long")
    github.workflow_run("main", "success", name="Lint", file="another.yml")

    item = await check()

    assert (item.state, item.outcome.pushed) == (State.LANDED, True)
    assert repo.origin.subjects()[0] == "Fix the Lint workflow"
    assert "E501 line too long" in world.prompt(item.id)
    assert last(world, "remediation_completed")["success"]


@pytest.mark.parametrize(
    ("script", "state"),
    [
        ("touch broken", State.PRESERVED),
        ("true", State.FAILED),
        (
            """echo '{"allowed": [{"cve": "CVE-1"}]}' > .supply-chain-allow.json""",
            State.NEEDS_DECISION,
        ),
    ],
)
async def test_a_poor_fix_does_not_land(world, repo, github, check, script, state):
    github.workflow_run("main", "timed_out")
    github["faults"] = {"run view": "down"}
    world.agent(script)
    trunk = repo.tip()

    assert ((await check()).state, repo.tip()) == (state, trunk)
    assert last(world, "remediation_completed")["success"] is False


async def test_a_fix_that_awaits_its_merge_is_not_paid_for_again(world, github, check):
    world.register("app", landing="pr")
    github.workflow_run("main", "failure")

    first, second = await check(), await check()

    assert f"{first.id} already has a fix" in second.reason
    assert (len(github["pulls"]), world.calls()) == (1, ["execution"])


async def test_what_no_change_would_fix_starts_no_agent(world, github, check):
    assert "no workflow ran" in (await check()).reason
    github.workflow_run("main", "cancelled")
    assert (await check()).state is State.FAILED
    assert last(world, "pipeline_checked")["passing"] is False
    github["login"] = None
    assert "gh auth login" in (await check()).reason
    github.gh.unlink()
    with pytest.raises(FoundryError, match="gh is not installed"):
        await check()
    assert world.calls() == []


async def test_a_run_in_progress_is_waited_for(store, github, clock):
    github.workflow_run("main", "")

    async def is_waiting():
        return (await fresh(store, item)).parked

    async with engine_running(store):
        item = await shipping.check_pipeline(store, "app")
        await eventually(is_waiting)
        github.conclude("success")
        clock.set((times.now() + timedelta(minutes=1)).isoformat())
        assert (await finished(store, item)).state is State.LANDED


async def test_a_dry_run_reads_the_pipeline_and_changes_nothing(world, repo, github, check):
    github.workflow_run("main", "failure")
    before = repo.git("for-each-ref")

    await check(throttle=Throttle.DRY_RUN)

    assert last(world, "pipeline_checked")["conclusion"] == "failure"
    assert (world.calls(), repo.git("for-each-ref"), repo.worktrees()) == ([], before, [])


class TestInstalls:
    @pytest.fixture
    def night(self, store, world, repo):
        async def run(push=True, **settings):
            world.agent("echo landed > what; touch $FOUNDRY_WORK_ITEM")
            world.register("app", actions={"maintain": True, "push": push}, **settings)
            await improvement.run_cycle(store)
            await run_until_idle(store)
            return last(world, "maintenance_summary_written")["markdown"]

        return run

    async def test_it_installs_what_landed_and_links_outlive_it(self, world, repo, night):
        repo.git("checkout", "-b", "experiment")
        repo.write({"what": "the owner's draft"})
        link = world.root / "link"

        summary = await night(
            setup_command="touch ready",
            install={"command": f'test -e ready && ln -s "$PWD/what" {link}'},
            installs_skill={"command": "echo no skills >&2; exit 1"},
        )

        assert link.read_text() == "landed\n"
        assert last(world, "local_install_completed")["success"]
        assert last(world, "local_skill_install_completed")["stderr_tail"] == "no skills\n"
        assert "| app | installed |" in summary
        assert "| app skill | failed |" in summary

    async def test_a_failure_is_a_warning_and_the_change_stays_landed(self, world, night):
        summary = await night(install={"command": "no-such-installer"})

        assert "1 improved" in summary
        assert "exited 127" in summary.partition("## Local installs")[2]
        [step] = world.query("SELECT summary FROM steps WHERE block = 'Generate Summary'")
        assert "WARNING: Local installs" in step

    async def test_a_skip_is_explained_and_nothing_unpushed_is_installed(self, world, night):
        assert "Local installs" not in await night(push=False, install={"command": "true"})
        assert not world.events("local_install_completed")

    async def test_brew_is_never_started_for_a_mere_push(self, night):
        assert "| app | skipped |" in await night(install={"brew": "app"})


def test_brew_installs_releases_on_macos_only():
    settings = {"install": {"brew": "acme/tap/tool"}, "installs_skill": True}
    project = Project(name="app", path="/app", branch="main", **settings)

    assert skipped(project, "darwin", released=True) is None
    assert "not supported on linux" in skipped(project, "linux", released=True).reason
    assert "installs releases" in skipped(project, "darwin", released=False).reason
    assert install_script(project.install) == "brew install acme/tap/tool"
    assert skill_script(project) == "tool init --global --force"
    assert skill_script(project.but(install=None)) is None
