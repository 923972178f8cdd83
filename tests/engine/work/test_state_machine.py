"""Whatever the owner and the engine do, in whatever order, the ledger's promises hold."""

import asyncio
import shutil
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule

from engine.control.work import item_controls, pacing
from engine.control.work.submission import Scheduling, enqueue
from engine.core import Observer, Outcome
from engine.formations.formation import Formation
from engine.formations.hooks import WORK_HOOKS
from engine.hosting.host import Host
from engine.work import lifecycle, scheduler, transitions
from engine.work.admission import Ticket
from stores import events, times
from stores.errors import Refused
from stores.events import Payload
from stores.home import Home
from stores.hosting.engine_info import Role
from stores.store import Store
from stores.work import items
from stores.work.items import Kind, Lane, Section, State
from tests.support.waiting import eventually

CAP = 2
REPOSITORIES = {"api": "acme/mono", "web": "acme/mono", "docs": "acme/docs", "cli": "acme/cli"}
ENDINGS = (State.LANDED, State.PRESERVED, State.NEEDS_DECISION, State.FAILED)
OPEN = {"preserved", "needs_decision", "failed"}
EVENT_FOR = {
    (None, "queued"): "submitted",
    ("queued", "running"): "started",
    ("queued", "held"): "held",
    ("held", "queued"): "released",
    ("needs_decision", "queued"): "released",
    ("queued", "needs_decision"): "settled",
    **{("running", ending): "settled" for ending in (*OPEN, "landed")},
    **{(state, "cancelled"): "cancelled" for state in ("queued", "held", "running", *OPEN)},
}
# Every write to an item's row, as SQLite saw it, so that the test does not rely on events alone.
AUDIT = """
CREATE TABLE audit (n INTEGER PRIMARY KEY, id, project, state, occupying);
CREATE TRIGGER audited AFTER INSERT ON items BEGIN
    INSERT INTO audit VALUES (NULL, new.id, new.project, new.state, new.occupying);
END
"""


class Job(Payload):
    EVENT = "job"


class RunsUntilTold(Observer):
    name = "Runs Until Told"
    sinks_on = (Job,)

    def __init__(self):
        self.endings = {}
        self.told = defaultdict(asyncio.Event)

    async def run(self, payload, step):
        await self.told[step.item.id].wait()
        ending = self.endings[step.item.id]

        def settle(item):
            return transitions.settle(item, ending, "told", None, times.now())

        return Outcome("told", changes=[lambda tx: lifecycle.change(tx, step.item.id, settle)])


class Queue(RuleBasedStateMachine):
    ids = Bundle("ids")

    def __init__(self):
        super().__init__()
        self.home = Home(Path(tempfile.mkdtemp()))
        entries = [
            f'{{"name": "{name}", "path": "/srv/{name}", "branch": "main", "repo": "{repo}"}}'
            for name, repo in REPOSITORIES.items()
        ]
        self.home.registry.write_text(f'{{"projects": [{", ".join(entries)}]}}')
        self.home.pacing.write_text(f'{{"max_running": {CAP}}}')
        self.runner, self.block, self.submitted = asyncio.Runner(), RunsUntilTold(), set()
        self.store = Store(self.home)
        self.do(self.store.db.transaction(lambda tx: [*map(tx.execute, AUDIT.split(";\n", 1))]))
        self.do(self._start_engine())

    def do(self, work):
        with suppress(Refused):
            return self.runner.run(work)

    def read(self, query):
        return self.do(self.store.db.read(query))

    async def _start_engine(self):
        self.host = Host(self.store, Role.LASTING, formations=[Formation([self.block])])
        self.engine = asyncio.create_task(self.host.run())

    async def _stop_engine(self):
        self.host.stop()
        await self.engine

    def teardown(self):
        try:
            self.let_the_engine_catch_up()
            self.promises_hold()
        finally:
            self.do(self._stop_engine())
            self.do(self.store.db.close())
            self.runner.close()
            shutil.rmtree(self.home.root)

    @rule(target=ids, project=st.sampled_from(list(REPOSITORIES)), after=st.lists(ids, max_size=1))
    def submit(self, project, after):
        ticket, when = Ticket(Kind.TASK, "x"), Scheduling(tuple(after))
        item = self.do(
            self.store.db.transaction(
                lambda tx: enqueue(tx, self.store, project, Job(), ticket, when)
            )
        )
        self.submitted.add(item.id)
        return multiple(item.id)

    @rule(id_=ids, control=st.sampled_from(["hold", "release", "cancel", "stop"]))
    def steer(self, id_, control):
        self.do(getattr(item_controls, control)(self.store, [id_]))

    @rule(id_=ids)
    def close(self, id_):
        self.do(item_controls.close(self.store, [id_], "enough"))

    @rule(switch=st.sampled_from([pacing.pause, pacing.resume, pacing.resume]))
    def pause_or_resume(self, switch):
        self.do(switch(self.store, [Lane.INTERACTIVE]))

    @rule(id_=ids, ending=st.sampled_from(ENDINGS))
    def settle(self, id_, ending):
        self.block.endings.setdefault(id_, ending)
        self.block.told[id_].set()

    @rule()
    def restart(self):
        self.do(self._stop_engine())
        self.do(self._start_engine())

    @rule()
    def let_the_engine_catch_up(self):
        """It always gets there: nothing that could start, stop or settle is left waiting."""

        def is_at_rest(tx):
            due = (i for i in items.occupying(tx) if i.stop_requested or i.id in self.block.endings)
            conditions = scheduler.Conditions.of(self.store)
            return not any(due) and not scheduler.has_work(tx, conditions, WORK_HOOKS)

        self.do(eventually(lambda: self.store.db.read(is_at_rest), "the engine"))

    @invariant()
    def promises_hold(self):
        writes, logged, listed = self.read(
            lambda tx: (
                tx.execute("SELECT id, project, state, occupying FROM audit ORDER BY n").fetchall(),
                events.after(tx, 0, 10_000),
                [item.id for section in Section for item in items.in_section(tx, section)],
            )
        )
        assert sorted(listed) == sorted(self.submitted), "an item was lost"
        occupied, history = {}, defaultdict(lambda: [None])
        for id_, project, state, occupying in writes:
            occupied[id_] = REPOSITORIES[project] if occupying or state == "running" else None
            held = Counter(filter(None, occupied.values()))
            assert held.total() <= CAP, "over the cap"
            assert max(held.values(), default=0) <= 1, "two items in one repository"
            if history[id_][-1] != state:
                assert history[id_][-1] not in ("landed", "cancelled"), "a terminal item revived"
                history[id_].append(state)
        for id_, states in history.items():
            announced = [
                (event.event_type, event.payload["state"])
                for _, event, _ in logged
                if event.payload.get("item_id") == id_
            ]
            assert announced == [
                (f"work_item_{EVENT_FOR[move]}", move[1]) for move in pairwise(states)
            ]


TestQueue = Queue.TestCase
TestQueue.settings = settings(
    max_examples=40,
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
