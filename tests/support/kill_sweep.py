"""Killing a real engine in the middle of a task, and checking that nothing came of it."""

import asyncio
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from engine.change.worktree import pool
from engine.control import open_store
from engine.control.campaigns import controls as campaigns
from engine.control.campaigns import definitions as campaign_definitions
from engine.control.initiatives import controls, definitions
from engine.control.upkeep import improvement
from engine.control.work.tasks import NewTask, submit_task
from engine.core.dispatcher import MOST_CRASHES
from engine.gateways.processes import resources
from stores.missions.initiatives import SharedEvidence
from tests.support.campaigns import DONE, advance, costs, definition, proved, says
from tests.support.confinement import only_confined
from tests.support.initiatives import ONE_CYCLE, SENSIBLE, Tracker, projection
from tests.support.iteration import script_iteration
from tests.support.repairs import by_attempt, colleague_writes, on_review
from tests.support.repo import GATE, gates_file
from tests.support.waiting import until
from tests.support.world import COMPLETE, DEFECT, FOUNDRY, WRITES_A_FILE

_FORMAT = {
    "name": "format",
    "command": "! grep -qs messy *.txt",
    "required": True,
    "fix_command": 'echo tidy > "$FOUNDRY_WORK_ITEM.txt"',
}


class Sweep:
    """A subclass says what to submit, when it is over, and what must be true by then."""

    def __init__(self, world):
        self.world = world
        self.kills = 0
        self._log, self._fatal = world.root / "points", world.root / "fatal"

    def named_points(self):
        """Every point that an undisturbed run passes, in order."""
        work = self._submit()
        assert not self._see_through([])
        self._check(work)
        return self._log.read_text().splitlines()

    def kill_at(self, points):
        """Run the work as often as it takes to die once at each point."""
        left = list(points)
        while left:
            work, deaths, before = self._submit(), Counter(), len(left)
            # Past its limit, a step that keeps dying is rightly failed.
            while self._see_through([p for p in left if deaths[_block(p)] < MOST_CRASHES - 2]):
                point = self._log.read_text().splitlines()[-1]
                left.remove(point)
                deaths[_block(point)] += 1
                self.kills += 1
            self._check(work)
            self._check_nothing_is_left()
            assert len(left) < before, f"never reached: {left}"

    def kill_at_random(self, kills, chance, within=None):
        """Each engine is killed at a random time `within` so many seconds of beginning to work.

        Unless given, that is half as long as an undisturbed run takes.
        """
        if within is None:
            started = time.monotonic()
            self.named_points()
            within = (time.monotonic() - started) / 2
        goal = self.kills + kills
        while self.kills < goal:
            work = self._submit()
            while self.kills < goal and self._kill_one(work, chance.uniform(0, within)):
                self.kills += 1
            assert self._engine([]).wait() == 0
            self._check(work)
            self._check_nothing_is_left()

    def _kill_one(self, work, seconds):
        """False if the work was over first."""
        engine = self._engine([])
        until(lambda: self._log.exists() or engine.poll() is not None)
        with suppress(subprocess.TimeoutExpired):
            engine.wait(seconds)
        # Past its limit, a step that keeps dying is rightly failed.
        dying = "SELECT id FROM steps WHERE finished_at IS NULL AND deaths >= ?"
        until(lambda: not self.world.query(dying, MOST_CRASHES - 2))
        unfinished = not self._is_over(work)
        engine.kill()
        assert engine.wait() in (0, -signal.SIGKILL)
        return engine.returncode != 0 and unfinished

    def _see_through(self, fatal):
        """True if the engine died."""
        return self._engine(fatal).wait() != 0

    def _engine(self, fatal):
        self._log.unlink(missing_ok=True)
        self._fatal.write_text("\n".join(fatal))
        env = {"FOUNDRY_CRASH_LOG": str(self._log), "FOUNDRY_CRASH_AT": str(self._fatal)}
        return subprocess.Popen(
            [FOUNDRY, "headless", "--until-idle"], env=os.environ | env, stdout=subprocess.DEVNULL
        )

    def _check_nothing_is_left(self):
        world, repo = self.world, self.repo
        assert (repo.status(), repo.worktrees()) == ("", [])
        assert not [*world.home.worktrees.glob("[!.]*/*"), *world.home.steps.glob("*")]
        assert not resources.reserved(world.home)
        assert not [*(repo.path / ".git").rglob("*.lock"), *repo.origin.path.rglob("*.lock")]
        world.quiet()
        exported = b"".join(path.read_bytes() for path in sorted(world.home.events.glob("*")))
        ids = [id_.decode() for id_ in re.findall(rb'^\{"id":"(\w+)"', exported, re.MULTILINE)]
        assert ids == world.query("SELECT id FROM events ORDER BY seq")


class TaskSweep(Sweep):
    """An eventful task takes the longest road: setup, a fix, a moved trunk and a push."""

    def __init__(self, world, eventful):
        super().__init__(world)
        self._eventful = eventful
        self._gate_runs = world.root / "gate-runs"
        counted = GATE | {"command": f'echo "$FOUNDRY_WORK_ITEM" >> {self._gate_runs}'}
        if not eventful:
            self.repo = world.project("app", gates=[counted])
            return
        self.repo = world.project(
            "app", gates=[counted, _FORMAT], push=True, copy=[".env"], setup_command="touch ready"
        )
        self.repo.write({".env": "SECRET=1"})
        (self.repo.path / ".git/info").mkdir()
        (self.repo.path / ".git/info/exclude").write_text(".env\n")
        colleague = self.repo.colleague().path
        world.agent(
            'echo messy > "$FOUNDRY_WORK_ITEM.txt";'
            f" cd {colleague}; unset GIT_CONFIG_COUNT; git pull -q --ff-only;"
            ' echo "$FOUNDRY_WORK_ITEM" > meanwhile; git add meanwhile;'
            " git -c user.name=C -c user.email=c@example.com commit -q -m Meanwhile;"
            " git push -q"
        )

    def _submit(self):
        async def submit():
            async with open_store(self.world.home) as store:
                return await submit_task(store, NewTask("app", "Add a file"))

        return asyncio.run(submit()).id

    def _is_over(self, item_id):
        return self.world.item(item_id)["execution_completed"]

    def _check(self, item_id):
        world, repo, item = self.world, self.repo, self.world.item(item_id)
        assert (item["state"], item["landed_commit"]) == ("landed", repo.tip()), item["reason"]
        assert world.calls(item_id) == ["execution", "review"]
        assert len(repo.git("rev-list", f"--grep={item_id}", "main").split()) == 1
        assert self._gate_runs.read_text().count(item_id) == (3 if self._eventful else 1)
        assert repo.git("diff", "--name-only", "main^", "main") == f"{item_id}.txt"
        assert repo.show(f"{item_id}.txt") == ("tidy" if self._eventful else item_id)
        assert item["pushed"] == self._eventful == (repo.origin.tip() == repo.tip())
        for event_type, count in _ONCE_EACH.items():
            assert len(world.events(event_type, item_id)) == count, event_type
        assert repo.branches() == ["main"]


class WarmSweep(TaskSweep):
    """Each agent finds its warm folder as setup left it, and spoils it for the next."""

    def __init__(self, world):
        super().__init__(world, eventful=False)
        world.register("app", warm=["target"], setup_command="mkdir target; echo ok > target/app")
        world.agent(
            '[ "$(cat target/*)" = ok ] && [ ! -e .foundry/mine ] || exit 1; mkdir -p .foundry;'
            f" echo spoilt | tee target/app target/more .foundry/mine; {WRITES_A_FILE}"
        )

    def _check(self, item_id):
        super()._check(item_id)
        assert [slot.state for slot in pool.every_slot(self.world.home)] in (["idle"], [])


class ConfinedSweep(TaskSweep):
    """Its setup, gate and hook each fail outside the sandbox."""

    def __init__(self, world):
        super().__init__(world, eventful=False)
        self._gate_runs.touch()
        confined, self._others = only_confined(), world.root / "other-runs"
        self._others.touch()
        setup = f'{confined} && echo "$FOUNDRY_WORK_ITEM setup" >> {self._others}'
        gate = f'{confined} && echo "$FOUNDRY_WORK_ITEM" >> {self._gate_runs} && sleep 0.3'
        self.repo.publish(gates_file(GATE | {"command": gate}))
        self.repo.hook("pre-commit", confined)
        allowed = [str(self._gate_runs), str(self._others)]
        world.register("app", gate_sandbox=True, gate_write=allowed, setup_command=setup)

    def _check(self, item_id):
        super()._check(item_id)
        assert self._others.read_text().count(f"{item_id} setup") == 1


class RepairSweep(TaskSweep):
    """Sent back once for each cause, in the order hook, gates, review, conflict."""

    def __init__(self, world):
        Sweep.__init__(self, world)
        self.repo = world.project("app", repairs=4, push=True)
        self.repo.hook("pre-commit", "test ! -e refused")
        file = "$FOUNDRY_WORK_ITEM.txt"
        attempts = by_attempt(
            "touch refused",
            "mv refused broken",
            f"rm broken; echo wrong > {file}",
            f"echo mine > {file}; {colleague_writes(self.repo, file, 'theirs')}",
            f"grep -q '^<<<<<<< ' {file} && echo both > {file}",
        )
        world.agent(f"{costs(1)}; {attempts}", on_review(DEFECT, COMPLETE))

    def _check(self, item_id):
        world, repo = self.world, self.repo
        item = world.foundry("queue", "show", item_id, "--json").json
        assert (item["state"], item.get("landed_commit")) == ("landed", repo.tip()), item["reason"]
        causes = [attempt["cause"] for attempt in item["attempts"]]
        assert causes == ["first", "hook", "gates", "review", "conflict"]
        assert world.calls(item_id) == ["execution"] * 2 + ["execution", "review"] * 3
        paid = world.query("SELECT total(usd) FROM agent_sessions WHERE item_id = ?", item_id)
        assert paid == [5]
        assert repo.git("diff", "--name-only", "main^", "main") == f"{item_id}.txt"
        assert (repo.show(f"{item_id}.txt"), repo.branches()) == ("both", ["main"])


class RedTrunkSweep(TaskSweep):
    """Held up by a red trunk, which is then mended. On being taken up, its gate flakes."""

    def __init__(self, world):
        Sweep.__init__(self, world)
        runs = self._runs = world.root / "gate-runs"
        # It fails its first run in any worktree of an item's own.
        command = (
            f'here=$(basename "$PWD"); echo $here >> {runs}; test -e ready -a ! -e broken'
            f" && case $here in *-base) ;; *) test $(grep -cx $here {runs}) != 1 ;; esac"
        )
        gates = [GATE | {"command": command}]
        self.repo = world.project("app", gates=gates, repairs=1, setup_command="touch ready")

    def _submit(self):
        self.repo.commit({"broken": self.repo.tip()})
        self._runs.write_text("")
        return super()._submit()

    def _see_through(self, fatal):
        died = super()._see_through(fatal)
        if died or "broken" not in self.repo.files():
            return died
        before = self._log.read_text()
        self.repo.git("rm", "-q", "broken")
        self.repo.git("commit", "-qm", "Mend trunk")
        died = super()._see_through(fatal)
        self._log.write_text(before + self._log.read_text())
        return died

    def _check(self, item_id):
        world, repo = self.world, self.repo
        linked = world.item(world.item(item_id)["followed_by"])
        assert (linked["state"], linked["landed_commit"]) == ("landed", repo.tip())
        assert (world.calls(item_id), world.calls(linked["id"])) == (["execution"], ["review"])
        assert len(world.events("gate_flaked", linked["id"])) == 1
        # On the change, on trunk, on the mended trunk, and on the change again.
        assert list(Counter(self._runs.read_text().split()).values()) == [2, 2, 1, 3]


class CampaignSweep(Sweep):
    """Three cycles: a defect, its repair on the carried work, and one more."""

    def __init__(self, world):
        super().__init__(world)
        self.repo, self._started = world.project("app"), 0
        used = 'grep -q "^$1 of 3 cycles" "$scripts/$FOUNDRY_WORK_ITEM.formation.prompt"'
        steps = [f"used {n} && {says(advance(f'Step {n + 1}'))}" for n in range(3)]
        first = 'grep -q "^Step 1" "$scripts/$FOUNDRY_WORK_ITEM.review.prompt"'
        world.agent(
            proved(f'{costs(0.25)}; touch "$FOUNDRY_WORK_ITEM"'),
            f"if {first}; then {says(DEFECT)}; else {says(COMPLETE)}; fi",
            formation="; ".join(
                [f"used() {{ {used}; }}", *steps, f"used 3 && {says(DONE)}", "true"]
            ),
        )

    def _submit(self):
        async def submit(name):
            async with open_store(self.world.home) as store:
                await campaign_definitions.add(
                    store, campaign_definitions.definition_from(definition(name=name))
                )
                await campaigns.advance(store, name)

        self._started += 1
        asyncio.run(submit(name := f"campaign{self._started}"))
        return name

    def _is_over(self, name):
        return not self.world.query("SELECT id FROM items WHERE occupying OR section = 'queued'")

    def _check(self, name):
        world, runs = self.world, self._started
        [body] = world.query("SELECT body FROM campaigns WHERE name = ?", name)
        record = json.loads(body)
        assert [record[key] for key in ("status", "cycles_completed", "cycles_landed")] == [
            "completed",
            3,
            2,
        ]
        assert [entry["outcome"]["verdict"] for entry in record["objective_history"]] == [
            "defect",
            "complete",
            "complete",
        ]
        assert world.calls() == (["formation", "execution", "review"] * 3 + ["formation"]) * runs
        assert world.query("SELECT total(usd) FROM agent_sessions WHERE campaign = ?", name) == [
            0.75
        ]
        assert self.repo.subjects() == ["Step 3", "Step 2"] * runs + ["Start"]
        assert sum(file.startswith("wi_") for file in self.repo.files()) == 3 * runs
        assert len(world.events("campaign_completed")) == runs


class NightSweep(Sweep):
    """A cycle over one project, whose iteration needs one retry before it lands and is pushed."""

    def __init__(self, world):
        super().__init__(world)
        self.repo, self._nights = world.project("app", actions={"iterate": True, "push": True}), 0
        mend = 'rm broken; touch "$FOUNDRY_WORK_ITEM"'
        script_iteration(world, execution=f"if [ -e broken ]; then {mend}; else touch broken; fi")

    def _submit(self):
        async def submit():
            async with open_store(self.world.home) as store:
                return await improvement.run_cycle(store)

        self._nights += 1
        return asyncio.run(submit()).id

    def _is_over(self, root_id):
        return len(self.world.events("maintenance_summary_written")) == self._nights

    def _check(self, root_id):
        world, repo = self.world, self.repo
        summaries = [event["payload"] for event in world.events("maintenance_summary_written")]
        assert [it["headline"] for it in summaries] == ["1 project: 1 improved"] * self._nights
        assert Path(summaries[-1]["summary_path"]).read_text() == summaries[-1]["markdown"]
        stages = ["assessment", "triage", "plan", "execution", "execution", "summary"]
        assert world.calls() == stages * self._nights
        assert len(repo.subjects()) == 1 + self._nights
        assert (repo.origin.tip(), repo.branches()) == (repo.tip(), ["main"])


class InitiativeSweep(Sweep):
    """Derived and audited, steered through one cycle, integrated with a second project, closed."""

    def __init__(self, world, monkeypatch):
        super().__init__(world)
        self.repo, self._portal = world.project("api"), world.project("portal", {"portal-part": ""})
        self._tracker, self._gate_runs = Tracker(world, self.repo), world.root / "gate-runs"
        monkeypatch.setenv("PATH", self._tracker.path)
        world.agent(proved('touch "$FOUNDRY_WORK_ITEM"'), formation=ONE_CYCLE, steering=SENSIBLE)
        self._runs = 0

    def _submit(self):
        self._runs += 1
        name = self._name = f"delays{self._runs}"
        intent = projection(f"api-part{self._runs}", "portal-part")
        intent["journeys"][0]["id"] = name
        self._tracker.set(**intent, changes=[])
        check = SharedEvidence(kind="gate", command=f"echo $FOUNDRY_WORK_ITEM >> {self._gate_runs}")
        source = (self.repo.path, f"et:journey:{name}", ["api", "portal"], "Owner", [check])
        self._control(lambda store: definitions.derive(store, *source))
        self._control(lambda store: controls.advance(store, name))
        return name

    def _engine(self, fatal):
        """The owner confirms the proposal between one engine and the next."""
        record = self._record()
        if "completion_proposal" in record and "completion_confirmation" not in record:
            self._control(lambda store: controls.complete(store, self._name, "It works."))
        return super()._engine(fatal)

    def _see_through(self, fatal):
        return super()._see_through(fatal) or (
            self._record()["status"] != "completed" and self._close(fatal)
        )

    def _close(self, fatal):
        earlier = self._log.read_text() if self._log.exists() else ""
        assert "completion_proposal" in self._record()
        code = super()._see_through(fatal)
        self._log.write_text(earlier + self._log.read_text())
        return code

    def _record(self):
        [body] = self.world.query("SELECT body FROM initiatives WHERE name = ?", self._name)
        return json.loads(body)

    def _control(self, act):
        async def opened():
            async with open_store(self.world.home) as store:
                await act(store)

        asyncio.run(opened())

    def _check(self, name):
        world, runs, record = self.world, self._runs, self._record()
        assert record["status"] == "completed"
        closed = [f"api-part{runs}", "portal-part", "explain"]
        assert self._tracker.changes == [f"close {id_}" for id_ in closed]
        assert len(record["completion_receipts"]) == 3
        assert Counter(world.calls()) == {
            "steering": len(world.query("SELECT id FROM steerings WHERE body LIKE '%prompt%'")),
            "formation": 2 * runs,
            "execution": runs,
            "review": runs,
        }
        by_item = Counter((world.scripts / "calls").read_text().splitlines())
        gate_runs = Counter(self._gate_runs.read_text().split())
        assert set(by_item.values()) == set(gate_runs.values()) == {1}
        assert (len(self.repo.subjects()), self._portal.subjects()) == (1 + runs, ["Start"])
        assert not world.query("SELECT id FROM items WHERE state != 'landed'")


_ONCE_EACH = {
    "work_item_started": 1,
    "agent_session_started": 2,
    "agent_session_ended": 2,
    "task_run_completed": 1,
    "work_item_settled": 1,
}


def _block(point):
    return point.partition("/")[0]
