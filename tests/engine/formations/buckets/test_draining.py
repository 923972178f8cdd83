"""A run, and what the owner does with its units during it and afterwards."""

import pytest

from engine.control.work import buckets, follow_ups, item_controls
from engine.control.work.buckets import Bucket, RunTerms
from stores.errors import InvalidInput, Refused
from stores.work.items import State
from tests.support.buckets import WRITES_ITS_FILE, script_units, statuses, unit_text, write_units
from tests.support.engine import engine_running, fresh, run_until_idle
from tests.support.waiting import eventually
from tests.support.world import DEFECT

pytestmark = pytest.mark.usefixtures("repo")


@pytest.fixture
def units(world):
    script_units(world)
    return world.root / "units"


@pytest.fixture
def start(store, units):
    return lambda: buckets.start(store, Bucket.at(store, "app", units))


@pytest.fixture
def drain(store, start):
    async def run():
        begun = await start()
        await run_until_idle(store)
        return await buckets.reread(store, begun)

    return run


@pytest.mark.parametrize("landing", ["ask", "pr"])
async def test_units_build_on_each_other_whatever_the_projects_landing(
    world, repo, units, drain, landing
):
    world.register("app", landing=landing, push=True)
    write_units(units, 2)
    script_units(world, {2: "cp UNIT-01.txt copy.txt"})
    remote = repo.origin.git("for-each-ref")

    run = await drain()

    assert (run.all_merged, repo.show("copy.txt", run.plan.branch)) == (True, "done")
    assert repo.git("rev-list", "--count", "--merges", run.plan.branch) == "2"
    assert (repo.branches(), repo.subjects()) == ([run.plan.branch, "main"], ["Start"])
    assert repo.origin.git("for-each-ref") == remote
    rubric = world.prompt(run.units[0].item.id, "review").partition("Your rubric")[2]
    assert "- It greets the reader" in rubric


async def test_the_merge_is_signed_if_the_owners_commits_are(world, repo, units, drain):
    signer = world.root / "signer"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo by-owner\n"
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", signer)
    repo.git("config", "commit.gpgSign", "yes")
    write_units(units, 1)
    run = await drain()
    assert "gpgsig by-owner" in repo.git("cat-file", "commit", run.plan.branch)


async def test_a_remainder_does_not_merge_and_blocks_what_depends_on_it(world, repo, units, drain):
    write_units(units, 2, u2="depends_on: UNIT-01\n")
    script_units(world, reviews={1: {"verdict": "remainder", "gaps": ["The second half"]}})

    run = await drain()

    assert statuses(units) == ["review-rejected", "blocked"]
    assert run.units[1].reason == "depends on UNIT-01, which is review-rejected"
    assert (repo.tip(run.plan.branch), world.calls()) == (repo.tip(), ["execution", "review"])


@pytest.mark.parametrize("follow_up", [follow_ups.land, follow_ups.resume])
async def test_following_a_unit_up_and_reverting_it_stay_on_the_bucket_branch(
    world, repo, store, units, drain, finish, follow_up
):
    world.register("app", push=True)
    write_units(units, 1)
    script_units(world, reviews={1: DEFECT})
    run = await drain()
    script_units(world)

    merged = await finish(await follow_up(store, [run.units[0].item.id]))
    assert (statuses(units), repo.tip(run.plan.branch)) == (
        ["merged"],
        merged.outcome.landed_commit,
    )
    assert (await buckets.reread(store, run)).all_merged

    await finish(await follow_ups.revert(store, [merged.id], "Not after all"))
    assert (statuses(units), repo.files(run.plan.branch)) == (["review-rejected"], repo.files())
    assert (repo.subjects(), repo.origin.branches()) == (["Start"], ["main"])


async def test_a_reopened_unit_settles_its_earlier_attempt_and_no_other_work(
    world, store, units, drain, task
):
    write_units(units, 1)
    world.agent("echo done > UNIT-01.txt", DEFECT)
    for_trunk, attempt = await task(), (await drain()).units[0].item
    write_units(units, 1)
    script_units(world)

    assert (await drain()).all_merged
    assert (await fresh(store, attempt)).state is State.LANDED
    assert (await fresh(store, for_trunk)).state is State.PRESERVED


async def test_a_unit_is_read_again_at_its_turn(world, store, units, start):
    write_units(units, 3)
    run = await start()
    (units / "UNIT-01.md").write_text(unit_text("UNIT-01", keys="foundry_skip: true\n"))
    (units / "UNIT-02.md").unlink()
    (units / "UNIT-03.md").write_text(unit_text("UNIT-03", criteria="- It says goodbye"))

    await run_until_idle(store)

    lost, edited = (await buckets.reread(store, run)).units
    assert (lost.unit.id, lost.status, edited.status) == ("UNIT-02", "failed", "merged")
    assert "It says goodbye" in world.prompt(edited.item.id)


async def test_stopping_the_run_and_its_unit_leaves_the_rest_open(world, store, units, start):
    write_units(units, 2)
    working = world.barrier()
    script_units(world, {1: f"{WRITES_ITS_FILE}; {working}"})
    run = await start()

    async def ended():
        return (await buckets.reread(store, run)).finished_at

    async with engine_running(store):
        await eventually(working.is_reached)
        assert (await start()).id == run.id
        await buckets.stop(store, run)
        await item_controls.stop(store, [(await buckets.reread(store, run)).units[0].item.id])
        await eventually(ended)
    assert statuses(units) == ["blocked", "open"]
    assert (await buckets.reread(store, run)).halted == "stopped by operator"


async def test_a_branch_that_is_gone_is_never_replaced_by_trunk(world, repo, store, units, drain):
    write_units(units, 2)
    script_units(world, {1: f"{WRITES_ITS_FILE}; git branch -D $(git branch --list 'foundry/*')"})

    run = await drain()

    assert (statuses(units), run.halted) == (["failed", "open"], f"{run.plan.branch} is gone")
    item = run.units[0].item
    assert "UNIT-01.txt" in repo.files(item.outcome.preservation_ref)
    with pytest.raises(Refused, match="which is gone"):
        await follow_ups.land(store, [item.id])


async def test_an_agents_own_push_is_caught_and_does_not_merge(world, repo, units, drain):
    write_units(units, 1)
    commit = "git add . && git -c user.name=A -c user.email=a@example.com commit -qm Mine"
    fetched = f"git -C {repo.origin.path} fetch -q $PWD HEAD:main"
    script_units(world, {1: f"{WRITES_ITS_FILE}; {commit}; {fetched}"})
    [unit] = (await drain()).units
    assert unit.status == "blocked"
    assert "pushed directly to origin/main" in unit.reason


async def test_a_project_that_could_merge_nothing_is_refused_before_any_spend(world, store, units):
    ungated = world.project("ungated", gates=())
    with pytest.raises(Refused, match="no required gate"):
        await buckets.start(store, Bucket.at(store, "ungated", write_units(units, 1)))
    assert ungated.branches() == ["main"]


def test_a_kill_just_after_the_branch_moves_makes_no_second_merge(world, repo, units):
    write_units(units, 1)
    fatal, log = world.root / "fatal", world.root / "points"
    fatal.write_text("Finalize Task/land-0/git fetch: after #1\n")
    named = ("app", "--units", units, "--json")
    world.foundry("bucket", "run", *named, "--offline")
    crashing = {"FOUNDRY_CRASH_LOG": str(log), "FOUNDRY_CRASH_AT": str(fatal)}
    assert world.spawn("headless", "--until-idle", env=crashing).wait() == -9

    run = world.foundry("bucket", "run", *named).json

    assert repo.git("rev-list", "--merges", run["branch"]) == run["units"][0]["merge_commit"]


async def test_a_runs_verifier_binds_its_units_and_their_follow_ups(world, store, units, finish):
    repo = world.project("bare", gates=())
    bucket = Bucket.at(store, "bare", write_units(units, 2))
    terms = RunTerms("test ! -e UNIT-02.txt", "high", "audit/q1/", buckets.day_from("20270105"))
    begun = await buckets.start(store, bucket, terms=terms)
    assert (await buckets.start(store, bucket, terms=terms)).id == begun.id
    with pytest.raises(Refused, match="its verifier cannot be changed"):
        await buckets.start(store, bucket, terms=RunTerms(verifier="true"))
    await run_until_idle(store)

    first, second = (await buckets.reread(store, begun)).units
    assert (first.status, second.status) == ("merged", "failed")
    assert repo.show("UNIT-01.txt", "audit/q1/bare-20270105") == "done"
    assert "`test ! -e UNIT-02.txt`" in world.prompt(first.item.id)
    for stage in ("execution", "review"):
        assert 'risk tier "high"' in world.prompt(first.item.id, stage)
    landing = await finish(await follow_ups.land(store, [second.item.id]))
    assert (landing.state, "bucket verifier" in landing.reason) == (State.PRESERVED, True)


@pytest.mark.parametrize(
    "terms",
    [
        *(RunTerms(branch_prefix=it) for it in ("a b", "-x", "foundry-task", "main", "main/a")),
        RunTerms(verifier=" "),
    ],
)
async def test_terms_that_cannot_work_are_refused_before_a_branch_is_made(
    repo, store, units, terms
):
    with pytest.raises(InvalidInput):
        await buckets.start(store, Bucket.at(store, "app", write_units(units, 1)), terms=terms)
    assert repo.branches() == ["main"]
