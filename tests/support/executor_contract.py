"""What every executor promises. A subclass gives `place`, a `Place` for its own executor."""

import asyncio
import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from engine.gateways.environment import child_environment
from engine.gateways.processes import Command, ExitReason, Processes, end_all
from engine.gateways.processes.passage import Passage
from tests.support.waiting import eventually
from tests.support.world import Barrier

STAYS = "sleep 86399"
LEAVES_DAEMONS = f"(setsid {STAYS} &); (env -i /bin/{STAYS} &)"


@dataclass
class Place:
    worktree: Path
    step: Path
    shared: Path
    """For notes between a command and the test."""
    commands: object
    """Lists the command line of each process where commands run."""
    passage: Passage | None = None

    @classmethod
    def of(cls, world, shared, commands, pool=None):
        files = {"kept": "1\n", "gone": "1\n", "edited": "1\n", ".gitignore": "*.o\n"}
        repo, worktree = world.repository("app", files), world.home.worktrees / "wörk tree"
        repo.git("worktree", "add", "--detach", worktree)
        git_dir = repo.path / ".git"
        [admin] = git_dir.glob("worktrees/*")
        passage = pool and Passage(
            pool=pool,
            home=world.home.root,
            git_dir=git_dir,
            admin=admin,
            trunk={"refs/heads/main": repo.tip()},
            places={"sessions": world.home.agent_sessions},
        )
        return cls(worktree, world.home.steps / "span", shared, commands, passage)

    async def run(self, script, key="key", attend=None, sends=(), **options):
        """As a new engine would, with nothing in memory."""
        command = Command(
            argv=["/bin/sh", "-c", script],
            cwd=self.worktree,
            env={"GIVEN": "yes"} | ({} if self.passage else child_environment()),
            passage=self.passage and self.passage.but(sends=tuple(sends)),
            **{"timeout": 600} | options,
        )
        processes = Processes(self.step / "0", "", partial(asyncio.sleep, 0))
        return await processes.run_once(key, partial(asyncio.sleep, 0, command), attend=attend)

    async def begun_and_left(self, script, barrier):
        engine = asyncio.create_task(self.run(script))
        await eventually(lambda: barrier.is_reached() or (engine.done() and engine.result()))
        engine.cancel()
        await asyncio.wait([engine])

    def stayers(self):
        return [argv for argv in self.commands() if argv[1:] == STAYS.split()[1:]]


class ExecutorContract:
    async def test_a_command_sees_the_worktree_and_leaves_its_edits_there(self, place):
        (place.worktree / "edited").write_bytes(b"2\r\n")
        (place.worktree / "new").write_text("3\n")
        script = (
            "cat kept edited new; git log --format=%s main; git status -s; echo $GIVEN >&2;"
            " rm gone kept; mkdir kept; printf '\\377\\r\\n' > kept/né; chmod +x new;"
            " ln -s nowhere link; touch built.o; printf unfinished; exit 3"
        )

        finished = await place.run(script)

        assert (finished.exit.ending, finished.exit.code) == (ExitReason.EXITED, 3)
        assert finished.stdout.read_bytes() == b"1\n2\r\n3\nStart\n M edited\n?? new\nunfinished"
        assert finished.stderr.read_text() == "yes\n"
        assert (place.worktree / "kept/né").read_bytes() == b"\xff\r\n"
        assert os.access(place.worktree / "new", os.X_OK)
        assert os.readlink(place.worktree / "link") == "nowhere"
        assert not (place.worktree / "gone").exists()
        (place.worktree / "new").unlink()
        assert (await place.run("test -e built.o && test ! -e new", key="next")).ok

    async def test_a_key_runs_once_and_its_output_is_whole_whoever_takes_it_up(self, place):
        working, tally = Barrier(place.shared / "working"), place.shared / "tally"
        script = f"echo ran >> {tally}; seq 100000; {working}; seq 100001 200000"
        await place.begun_and_left(script, working)
        working.open()

        adopted, read_again = await place.run(script), await place.run(script)

        assert (adopted.ok, read_again.exit) == (True, adopted.exit)
        assert adopted.stdout.read_text().split() == list(map(str, range(1, 200_001)))
        assert tally.read_text() == "ran\n"

    @pytest.mark.parametrize(
        ("limit", "ending"), [("timeout", ExitReason.TIMED_OUT), ("idle_timeout", ExitReason.IDLE)]
    )
    async def test_a_limit_ends_it_with_its_descendants(self, place, limit, ending):
        finished = await place.run(f"{LEAVES_DAEMONS}; {STAYS}", **{limit: 0.5})

        assert (finished.exit.ending, place.stayers()) == (ending, [])

    async def test_a_stop_ends_what_nobody_was_watching_and_keeps_its_edits(self, place):
        working = Barrier(place.shared / "working")
        await place.begun_and_left(f"{LEAVES_DAEMONS}; echo half > work; {working}", working)
        await eventually(lambda: len(place.stayers()) == 2)

        await end_all(place.step)

        assert place.stayers() == []
        assert (place.worktree / "work").read_text() == "half\n"

    async def test_output_is_live_and_a_message_is_read_once(self, place, home):
        first, printed = home.agent_sessions / "input", home.agent_sessions / "printed"
        first.parent.mkdir()
        first.write_text('{"prompt": 1}\n')
        message = {"got": True, "id": "m1"}

        async def attend(running):
            await eventually(lambda: printed.exists() and printed.read_text())
            while True:
                running.send(0, "m1", json.dumps(message).encode() + b"\n")
                await asyncio.sleep(0.05)

        script = """for _ in 1 2; do read -r it; echo "$it"; done; echo '{"end": true}'; cat"""
        channel = {"receipt": {"got": True}, "last_words": [{"end": True}]}
        finished = await place.run(
            script, attend=attend, stdin=first, sends=[first], stdout=printed, **channel
        )

        assert (finished.exit.ending, finished.ok) == (ExitReason.EXITED, True)
        said = list(map(json.loads, printed.read_text().splitlines()))
        assert said == [{"prompt": 1}, message, {"end": True}]

    async def test_a_command_whose_wrapper_is_killed_is_lost_and_leaves_nothing(self, place):
        finished = await place.run(f"(setsid {STAYS} &); kill -9 $PPID; {STAYS}")

        assert (finished.exit.ending, place.stayers()) == (ExitReason.LOST, [])
