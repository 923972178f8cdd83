"""Following a pull request on the real Gitea, where it does not go straight to its merge."""

import socket

import pytest

from engine.control.upkeep import improvement
from engine.control.work import follow_ups, item_controls, queue
from engine.control.work.actions import available
from engine.control.work.tasks import NewTask, submit_task
from engine.gateways.forges import marker_in
from stores.errors import Refused
from stores.work.items import State
from tests.support.engine import engine_running, fresh, run_until_idle
from tests.support.iteration import script_iteration
from tests.support.repairs import by_attempt, on_review
from tests.support.waiting import eventually
from tests.support.world import COMPLETE, DEFECT

pytestmark = pytest.mark.forges

WRITES_ITS_ATTEMPT = 'echo "$FOUNDRY_ATTEMPT" > a.txt; echo "Reply 1: Try $FOUNDRY_ATTEMPT."'


class Proposal:
    """The first pull request of `app`, and its item."""

    def __init__(self, store, hosted, item):
        self.store, self.hosted, self.item = store, hosted, item

    @property
    def branch(self):
        return self.item.outcome.pull_request.branch

    async def run(self):
        await run_until_idle(self.store)
        self.item = await fresh(self.store, self.item)
        return self.item

    async def actions(self):
        return available((await queue.detail(self.store, self.item.id)).row)

    def fail_check(self):
        self.hosted.status(self.hosted.head(1), "failure", description="2 tests failed")

    def comment(self, text, by=None):
        self.hosted.head(1)
        self.hosted.review(1, lines=[("a.txt", 1, text)], by=by)

    def shows(self, path="a.txt"):
        return self.hosted.clone().show(path, f"origin/{self.branch}")

    def answers(self):
        said = [*self.hosted.comments(1), *self.hosted.line_comments(1)]
        return [each["body"] for each in said if marker_in(each["body"])]


@pytest.fixture
def propose(store, world, hosted):
    world.agent(WRITES_ITS_ATTEMPT)

    async def run(**settings):
        world.register("app", landing="pr", **settings)
        made = Proposal(store, hosted, await submit_task(store, NewTask("app", "Add a")))
        await made.run()
        return made

    return run


async def test_with_no_repairs_it_needs_the_owner_whose_resume_pushes_to_it(
    world, gitea, hosted, propose
):
    pull = await propose()
    pull.fail_check()
    assert (await pull.run()).attention == "the check ci failed"
    hosted.status(hosted.head(1), "success")
    assert (await pull.run()).attention is None

    hosted.review(1, "REQUEST_CHANGES", "Count from two", by=gitea.writer)
    item = await pull.run()

    assert (item.state, world.calls()) == (State.RUNNING, ["execution", "review"])
    assert await pull.actions() == ["resume", "stop"]
    running, _, needs = world.foundry("queue").out.partition("needs a person")
    assert (item.id[:11] in running, "writer asked for changes" in needs) == (False, True)

    resumed = world.foundry("queue", "resume", item.id, "--note", "Be brief", "--json", code=3).json

    assert (resumed["id"], resumed.get("attention"), pull.shows()) == (item.id, None, "2")
    for stage in ("execution", "review"):
        assert all(it in world.prompt(item.id, stage) for it in ("Count from two", "Be brief"))
    [answer] = pull.answers()
    assert answer.startswith("> writer asked for changes\n\nTry 2.")
    world.quiet()
    hosted.merge(1)
    assert (await pull.run()).state is State.LANDED
    assert world.foundry("stats", "--json").json["needed_owner"] == 1


async def test_a_repair_that_is_turned_down_is_pushed_only_on_the_owners_word(
    store, world, repo, hosted, propose
):
    world.agent(review=on_review(COMPLETE, DEFECT))
    pull = await propose(repairs=1, push=True)
    pull.fail_check()

    await pull.run()
    item = await pull.run()

    assert item.attention == "its repair is not pushed: It drops the last record."
    assert (pull.shows(), pull.answers(), len(world.calls())) == ("1", [], 4)
    assert (len(hosted.every("/branches")), repo.worktrees()) == (2, [])
    assert await pull.actions() == ["resume", "land", "stop"]
    with pytest.raises(Refused, match="takes no --attempt"):
        await follow_ups.land(store, [item.id], attempt=1)

    world.foundry("queue", "land", item.id, code=3)
    world.quiet()

    assert (pull.shows(), len(pull.answers()), len(world.calls())) == ("2", 1, 4)
    pull.fail_check()
    assert (await pull.run()).attention == "the check ci failed, and no repair is left"
    hosted.merge(1, "rebase")
    item = await pull.run()
    assert (item.state, item.attention, item.outcome.verdict) == (State.LANDED, None, "complete")
    assert (len(item.outcome.landings), repo.branches()) == (2, ["main"])


async def test_the_owner_is_heard_and_a_question_needs_no_push(world, repo, hosted, propose):
    world.agent(by_attempt("echo 1 > a.txt", "echo 'Reply 1: As asked.'", "echo 0 > a.txt"))
    pull = await propose(repairs=1)
    repo.git("checkout", pull.branch)
    own = repo.commit({"draft.txt": ""})
    pull.comment("Why one?")

    assert (await pull.run()).attention is None
    assert pull.answers()[0].startswith("As asked.\n\nFoundry changed nothing for this.")

    trunk = hosted.push("main", {"meanwhile.txt": ""})
    pull.comment("Make it zero")
    await pull.run()

    assert "Foundry wrote: As asked." in world.prompt(pull.item.id)
    assert world.calls() == ["execution", "review", "execution", "execution", "review"]
    head, clone = hosted.head(1), hosted.clone()
    assert clone.git("diff", "--name-only", f"{head}^", head) == "a.txt"
    assert clone.tip(f"{head}^^2") == trunk
    assert (repo.tip("HEAD"), repo.status()) == (own, "")


@pytest.mark.parametrize(("path", "attempts"), [("theirs.txt", 2), ("a.txt", 3)])
async def test_what_is_pushed_during_a_repair_is_kept(
    store, world, hosted, propose, path, attempts
):
    barrier = world.barrier()
    world.agent(by_attempt("echo 1 > a.txt", f"{barrier}; echo 2 > a.txt", "echo 3 >> a.txt"))
    pull = await propose(repairs=1)
    pull.comment("Count on")

    async with engine_running(store):
        await eventually(barrier.is_reached)
        theirs = hosted.push(pull.branch, {path: "theirs\n"})
        barrier.open()
        await eventually(lambda: len(world.events("pull_request_revised")) == attempts - 1)
    await pull.run()

    assert hosted.clone().tip(f"{hosted.head(1)}^") == theirs
    assert pull.shows(path).startswith("theirs")
    assert (world.calls().count("execution"), len(pull.answers())) == (attempts, 1)


async def test_closing_it_during_a_repair_ends_it_with_nothing_pushed(
    store, world, hosted, propose
):
    barrier = world.barrier()
    world.agent(by_attempt("echo 1 > a.txt", f"{barrier}; echo 2 > a.txt"))
    pull = await propose(repairs=1)
    pull.fail_check()

    async with engine_running(store):
        await eventually(barrier.is_reached)
        hosted.close(1)
        barrier.open()
        await eventually(lambda: world.item(pull.item.id)["execution_completed"])

    item = await pull.run()
    assert (item.state, item.outcome.land_blocked) == (State.CANCELLED, "pull_request_closed")
    assert (pull.shows(), hosted.repo.show("a.txt", item.outcome.preservation_ref)) == ("1", "2")


async def test_a_forge_that_is_down_delays_the_opening_and_a_repair(
    store, world, gitea, hosted, propose
):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        goes_down = f"sed -i 's|{gitea.url}|{down}|' {world.home.registry}"
        world.agent(f"{goes_down}; {WRITES_ITS_ATTEMPT}")
        pull = await propose(repairs=2)
        assert pull.item.reason.startswith("waits for its forge")

        for pushed in ("1", "2"):
            assert (await pull.run()).reason.startswith("waits for its forge")
            world.register("app", forge_url=gitea.url)
            await pull.run()
            assert (pull.shows(), len(hosted.pulls())) == (pushed, 1)
            pull.fail_check()
        await pull.run()

    await item_controls.stop(store, [pull.item.id])
    item = await pull.run()
    assert (item.state, len(world.calls()), hosted.repo.worktrees()) == (State.CANCELLED, 6, [])
    assert hosted.repo.show("a.txt", item.outcome.preservation_ref) == "3"


async def test_it_is_merged_once_green_with_no_request_standing(world, gitea, hosted, propose):
    pull = await propose(repairs=1)
    world.foundry("registry", "edit", "app", "--auto-merge", "squash")
    hosted.review(1, "REQUEST_CHANGES", "Count from two", by=gitea.writer)
    hosted.review(1, "REQUEST_CHANGES", "Never", by=gitea.reader)
    await pull.run()
    hosted.status(hosted.head(1), "success")
    await eventually(lambda: hosted.pull(1)["mergeable"])
    await pull.run()
    assert "merge_asked_at" not in world.query("SELECT body FROM followed_pull_requests")[0]

    hosted.review(1, "APPROVED", by=gitea.writer)

    async def landed():
        return (await pull.run()).outcome.landed_commit

    assert await eventually(landed) == hosted.clone().tip()


async def test_a_formations_change_is_reviewed_once_revised_and_concluded_once(
    store, world, hosted
):
    script_iteration(world, execution=WRITES_ITS_ATTEMPT)
    world.register("app", landing="pr", repairs=1)
    pull = Proposal(store, hosted, await improvement.iterate(store, "app"))
    await pull.run()
    before = world.calls()
    pull.fail_check()

    await pull.run()
    hosted.merge(1)

    assert world.calls()[len(before) :] == ["execution", "review"]
    assert (pull.shows(), (await pull.run()).state) == ("2", State.LANDED)
    assert [len(world.events(it)) for it in ("change_concluded", "project_changes_pushed")] == [
        1,
        1,
    ]
