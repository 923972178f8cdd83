"""Killing a real engine while four changes go through one merge queue."""

import asyncio
import json

from engine.control import open_store
from engine.control.work.tasks import NewTask, submit_task
from tests.support.campaigns import costs, says
from tests.support.kill_sweep import Sweep
from tests.support.repairs import by_attempt, colleague_writes
from tests.support.repo import GATE
from tests.support.world import COMPLETE

_CAUSES = {"a": ["first"], "b": ["first", "gates"], "c": ["first", "conflict"], "d": ["first"]}


class QueueSweep(Sweep):
    """On top of `a`, `b` is red and `c` conflicts, and both are repaired. `d` is sound.

    Each run has a folder of one-letter files, which name a tree: a change's own letter, `m` once
    trunk has moved, `r` for what is red beside `a`, and `s` for the file that two of them write.
    The scripts wait for one another's marks, so that `a` is still being gated when `d` is.
    """

    def __init__(self, world):
        super().__init__(world)
        self._runs, self._marks = 0, world.root / "marks"
        self._marks.mkdir()
        gate = f"""
            run=$(ls -d run* | tail -1); tree=$(ls $run | tr -d '\\n')
            echo $FOUNDRY_WORK_ITEM >> {self._marks}/$run-$tree
            case $tree in ams) {self._after("adms")} ;; a*r*) exit 1 ;; esac
            git rev-parse 'HEAD^{{tree}}' >> {self._marks}/$FOUNDRY_WORK_ITEM-passed
        """
        world.home.pacing.write_text('{"max_running": 4, "max_gates": 4}')
        self.repo = world.project(
            "app", gates=[GATE | {"command": gate}], push=True, parallel=4, repairs=1
        )

    def _after(self, mark):
        return f"until [ -e {self._marks}/$run-{mark} ]; do sleep 0.1; done"

    def _submit(self):
        async def submit():
            async with open_store(self.world.home) as store:
                return {it: (await submit_task(store, NewTask("app", it))).id for it in _CAUSES}

        def each(**scripts):
            cases = " ".join(f"{ids[name]}) {script} ;;" for name, script in scripts.items())
            return f"run={self._folder}; case $FOUNDRY_WORK_ITEM in {cases} esac"

        self._runs += 1
        ids, moves = asyncio.run(submit()), colleague_writes(self.repo, "$run/m", "moved")
        (self.repo.colleague().path / self._folder).mkdir()
        work = each(
            a=f"echo a > $run/a; echo a > $run/s; {moves}",
            b=by_attempt("echo b > $run/r", "mv $run/r $run/b"),
            c=by_attempt(
                "echo c > $run/c; echo c > $run/s", "grep -q '^<<<<<<< ' $run/s && echo ac > $run/s"
            ),
            d="echo d > $run/d",
        )
        in_turn = each(
            b=self._after("ams"),
            c=f"{self._after('amrs')}; touch {self._marks}/$run-reviewed",
            d=self._after("reviewed"),
        )
        self.world.agent(
            f"{costs(1)}; mkdir -p {self._folder}; {work}", f"{in_turn}; {says(COMPLETE)}"
        )
        return ids

    @property
    def _folder(self):
        return f"run{self._runs:03}"

    def _is_over(self, ids):
        return all(self.world.item(it)["execution_completed"] for it in ids.values())

    def _check(self, ids):
        world, repo, folder = self.world, self.repo, self._folder
        for name, item_id in ids.items():
            item, attempts = world.item(item_id), len(_CAUSES[name])
            assert (item["state"], item["pushed"]) == ("landed", True), item["reason"]
            assert repo.git("rev-list", f"--grep={item_id}", "main") == item["landed_commit"]
            passed = (self._marks / f"{item_id}-passed").read_text().split()
            assert repo.tip(item["landed_commit"] + "^{tree}") in passed
            assert world.calls(item_id) == ["execution", "review"] * attempts
            paid = world.query("SELECT total(usd) FROM agent_sessions WHERE item_id = ?", item_id)
            assert paid == [attempts]
            [run] = map(json.loads, world.query("SELECT body FROM runs WHERE item_id = ?", item_id))
            assert [it["cause"] for it in run.get("repairs", [])] == _CAUSES[name][1:]
            for event_type in ("merge_queue_joined", "merge_queue_left"):
                assert len(world.events(event_type, item_id)) == attempts, event_type
            assert "merge_queue" not in item
        assert len(repo.subjects()) == 1 + 5 * self._runs  # With the colleague's commit.
        longest_gate = (self._marks / f"{folder}-ams").read_text()
        assert longest_gate.count(ids["a"]) == 1  # It was adopted, and not run again.
        assert {f"{folder}/{it}" for it in "abcdms"} == {it for it in repo.files() if folder in it}
        assert repo.show(f"{folder}/s") == "ac"
        assert (repo.origin.tip(), repo.branches()) == (repo.tip(), ["main"])
        assert not repo.git("for-each-ref", "refs/foundry")
