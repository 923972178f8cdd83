"""Killing a real engine in the middle of a task, and checking that nothing came of it."""

import asyncio
import os
import re
import signal
import subprocess
import time
from collections import Counter

from engine.control import open_store
from engine.control.tasks import NewTask, submit_task
from engine.core.dispatcher import MOST_DEATHS
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.world import FOUNDRY

_FORMAT = {
    "name": "format",
    "command": "! grep -qs messy *.txt",
    "required": True,
    "fix_command": 'echo tidy > "$FOUNDRY_WORK_ITEM.txt"',
}


class Sweep:
    """An eventful task takes the longest road: setup, a fix, a moved trunk and a push."""

    def __init__(self, world, eventful):
        self.world = world
        self.kills = 0
        self._eventful = eventful
        self._log, self._fatal = world.root / "points", world.root / "fatal"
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
            " git -c user.name=C -c user.email=c@example.com commit -q --allow-empty -m Meanwhile;"
            " git push -q"
        )

    def named_points(self):
        """Every point that an undisturbed task passes, in order."""
        item_id = self._submit()
        assert self._engine([]).wait() == 0
        self._check(item_id)
        return self._log.read_text().splitlines()

    def kill_at(self, points):
        """Run as many tasks as it takes to die once at each point."""
        left = list(points)
        while left:
            item_id, deaths, before = self._submit(), Counter(), len(left)
            # Past its limit, a step that keeps dying is rightly failed.
            while self._engine([p for p in left if deaths[_block(p)] < MOST_DEATHS - 2]).wait():
                point = self._log.read_text().splitlines()[-1]
                left.remove(point)
                deaths[_block(point)] += 1
                self.kills += 1
            self._check(item_id)
            assert len(left) < before, f"never reached: {left}"

    def kill_at_random(self, kills, chance):
        """Each kill falls at a random time after the engine has begun to work."""
        started = time.monotonic()
        self.named_points()
        span, goal = time.monotonic() - started, self.kills + kills
        while self.kills < goal:
            item_id = self._submit()
            for _ in range(min(MOST_DEATHS - 1, goal - self.kills)):
                engine = self._engine([])
                until(lambda engine=engine: self._log.exists() or engine.poll() is not None)
                try:
                    engine.wait(chance.uniform(0, span / 2))
                except subprocess.TimeoutExpired:
                    unfinished = not self.world.item(item_id)["execution_completed"]
                    engine.kill()
                    self.kills += engine.wait() == -signal.SIGKILL and unfinished
                if self.world.item(item_id)["execution_completed"]:
                    break
            assert self._engine([]).wait() == 0
            self._check(item_id)

    def _submit(self):
        async def submit():
            async with open_store(self.world.home) as store:
                return await submit_task(store, NewTask("app", "Add a file"))

        return asyncio.run(submit()).id

    def _engine(self, fatal):
        self._log.unlink(missing_ok=True)
        self._fatal.write_text("\n".join(fatal))
        env = {"FOUNDRY_CRASH_LOG": str(self._log), "FOUNDRY_CRASH_AT": str(self._fatal)}
        return subprocess.Popen(
            [FOUNDRY, "headless", "--until-idle"], env=os.environ | env, stdout=subprocess.DEVNULL
        )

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
        assert (repo.status(), repo.branches(), repo.worktrees()) == ("", ["main"], [])
        assert not [*world.home.worktrees.glob("*/*"), *world.home.steps.glob("*")]
        assert not [*(repo.path / ".git").rglob("*.lock"), *repo.origin.path.rglob("*.lock")]
        world.quiet()
        exported = b"".join(path.read_bytes() for path in sorted(world.home.events.glob("*")))
        ids = [id_.decode() for id_ in re.findall(rb'^\{"id":"(\w+)"', exported, re.MULTILINE)]
        assert ids == world.query("SELECT id FROM events ORDER BY seq")


_ONCE_EACH = {
    "work_item_started": 1,
    "agent_session_started": 2,
    "agent_session_ended": 2,
    "task_run_completed": 1,
    "work_item_settled": 1,
}


def _block(point):
    return point.partition("/")[0]
