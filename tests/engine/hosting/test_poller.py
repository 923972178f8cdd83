"""The loop that asks forges for news."""

import asyncio
from datetime import timedelta

import pytest

from engine.control.host import engines
from engine.control.work import board
from engine.gateways.forges import ForgeUnavailable, NotSetUp
from engine.hosting import engine
from engine.hosting.poller import Poller, pause_after
from engine.work.polls import Poll, poll_now
from stores import times
from stores.settings.registry import Project
from tests.support.engine import engine_running, run_until_idle
from tests.support.waiting import eventually

APP, OTHER = (Project(name=name, path=f"/srv/{name}", branch="main") for name in ("app", "other"))


def seconds(count):
    return timedelta(seconds=count)


class Counting(Poll):
    def __init__(self):
        self.asked, self.faults, self.answering = [], {}, asyncio.Event()
        self.answering.set()

    def projects(self, tx, registry):
        return registry.projects

    async def ask(self, store, project):
        self.asked.append(project.name)
        await self.answering.wait()
        if fault := self.faults.get(project.name):
            raise fault


class Bench:
    """A poller on a clock that moves only when it is told to."""

    def __init__(self):
        self.poll, self.poller, self.now = Counting(), Poller(None, lambda: None), times.now()

    def turn(self, *projects, hurried=()):
        return self.poller.ask_if_due([(self.poll, it) for it in projects], hurried)

    async def pause(self, *projects, hurried=()):
        """Makes what is due, and goes on to when the next is."""
        self.turn(*projects, hurried=hurried)
        await eventually(lambda: not self.poller.busy)
        before, self.now = self.now, self.turn(*projects)
        return (self.now - before).total_seconds()


@pytest.fixture
def bench(monkeypatch):
    made = Bench()
    monkeypatch.setattr(times, "now", lambda: made.now)
    return made


@pytest.mark.parametrize(
    ("quiet_for", "failures", "pause"),
    [(0, 0, 5), (100, 0, 25), (9000, 0, 60), (0, 1, 10), (0, 3, 40), (9000, 2, 240), (0, 999, 900)],
)
def test_it_asks_less_often_as_time_passes_or_it_fails(quiet_for, failures, pause):
    assert pause_after(seconds(quiet_for), failures, seconds(60)) == seconds(pause)


async def test_an_outage_is_told_once_and_backed_off_from_until_it_ends(bench, caplog):
    bench.poll.faults["app"] = ForgeUnavailable("it is down")
    assert [await bench.pause(APP) for _ in range(2)] == [10, 20]
    assert (caplog.messages, bench.poller.problems) == (["Could not poll app: it is down"], ())

    bench.poll.faults.clear()
    assert await bench.pause(APP, hurried=["app"]) == 5


async def test_a_rate_limit_is_waited_out_and_holds_up_no_other_project(bench):
    bench.poll.faults["app"] = ForgeUnavailable("limited", bench.now + seconds(12))

    assert [await bench.pause(APP, OTHER) for _ in range(3)] == [5, 5, 2]
    assert bench.poll.asked == ["app", "other", "other", "other"]


async def test_a_request_during_a_poll_is_met_by_one_more_after_it(bench):
    bench.poll.answering.clear()
    bench.turn(APP)
    await eventually(lambda: bench.poll.asked)
    for _ in range(3):
        bench.turn(APP, hurried=["app"])
    bench.poll.answering.set()
    await eventually(lambda: not bench.poller.busy)

    assert (await bench.pause(APP), bench.poll.asked) == (5, ["app", "app"])


async def test_every_engine_polls_as_it_starts_and_when_asked(store, repo, monkeypatch):
    poll = Counting()
    poll.faults["app"] = KeyError("a fault of its own")
    monkeypatch.setattr(engine, "POLLS", [poll])

    await run_until_idle(store)
    assert poll.asked == ["app"]

    poll.faults["app"] = ForgeUnavailable("limited", times.now() + timedelta(hours=1))
    async with engine_running(store):
        await eventually(lambda: len(poll.asked) == 2)
        poll.faults.clear()
        await store.db.transaction(lambda tx: poll_now(tx, "app"))
        await eventually(lambda: len(poll.asked) == 3)


async def test_a_fault_that_time_will_not_mend_is_shown_meanwhile(world, store, repo, monkeypatch):
    poll = Counting()
    poll.faults["app"] = NotSetUp("It refuses the login", "Put a token in GITEA_TOKEN.")
    monkeypatch.setattr(engine, "POLLS", [poll])
    said = "Could not poll app: It refuses the login. Put a token in GITEA_TOKEN."

    async with engine_running(store):
        await eventually(lambda: engines.problems(store))
        assert (await board.host_status(store)).problems == [said]
        assert said in (await asyncio.to_thread(world.foundry, "status")).err

        poll.faults.clear()
        await store.db.transaction(lambda tx: poll_now(tx, "app"))
        await eventually(lambda: not engines.problems(store))
