"""One home, worked on first by the release and then by today's code.

Both are driven through their commands and judged by what they store, so that none of this depends
on where today's code keeps anything.
"""

import json
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.campaigns import costs, says
from tests.support.repo import GATE
from tests.support.waiting import until
from tests.support.world import COMPLETE

ROOT = Path(__file__).parents[2]
RELEASE = ROOT / ".release"
MAKES_A_FILE = f"{costs(1)}; echo once >> made"
APPROVES = says(COMPLETE)


class Upgrade:
    """The project `app` pushes what lands, and its one gate notes each tree that it is run on."""

    def __init__(self, world):
        assert (RELEASE / "installed").exists(), "Run `make test-upgrade`, which installs it."
        self.world = world
        self.barrier = world.barrier()
        self._gate, self._gate_runs = world.root / "gate", world.root / "gate-runs"
        self._gate_runs.touch()
        self._released_events = []
        self.in_gate("true")
        noting = f"git rev-parse 'HEAD^{{tree}}' >> {self._gate_runs}"
        gate = GATE | {"command": f"{noting}; . {self._gate}; {GATE['command']}"}
        self.repo = world.project("app", gates=[gate], actions={"iterate": True, "push": True})
        world.agent(MAKES_A_FILE)

    def in_gate(self, script):
        self._gate.write_text(script)

    # The release

    def release(self, *args):
        """One command, which starts no engine."""
        with self._as_release():
            return self.world.foundry("--offline", *args, "--json").json

    def release_runs_until_idle(self):
        assert self._released_engine().wait() == 0
        self._note_events()

    def release_stops_at_barrier(self, how=signal.SIGKILL):
        """What waits at the barrier outlives the engine, under a wrapper of the release's."""
        engine = self._released_engine()
        until(lambda: self.barrier.is_reached() or engine.poll() is not None, "the barrier")
        assert engine.poll() is None, engine.log.read_text()
        wrappers = [child.cmdline() for child in psutil.Process(engine.pid).children()]
        assert any(Path(word).is_relative_to(RELEASE / "lib") for it in wrappers for word in it)
        engine.send_signal(how)
        engine.wait()
        self._note_events()

    def release_dies_at(self, point):
        """Returns the points that it passed."""
        log, fatal = self.world.root / "points", self.world.root / "fatal"
        fatal.write_text(point)
        engine = self._released_engine(FOUNDRY_CRASH_LOG=str(log), FOUNDRY_CRASH_AT=str(fatal))
        assert engine.wait() == -signal.SIGKILL, f"{point} is not in:\n{log.read_text()}"
        self._note_events()
        return log.read_text().splitlines()

    def _released_engine(self, **env):
        with self._as_release():
            return self.world.spawn("headless", "--until-idle", env=env)

    @contextmanager
    def _as_release(self):
        today, self.world.command = self.world.command, [RELEASE / "bin/foundry"]
        try:
            yield
        finally:
            self.world.command = today

    def _note_events(self):
        self._released_events = self._events()

    # Today's code

    def finish(self):
        """A process at the barrier goes on only once today's engine has had to deal with it."""
        engine = self.world.spawn("headless", "--until-idle")
        if self.barrier.is_reached():
            until(lambda: engine.poll() is not None or self._awaits_a_process(engine), "adoption")
        self.barrier.open()
        assert engine.wait() == 0, engine.log.read_text()

    def _awaits_a_process(self, engine):
        with suppress(psutil.Error):
            opened = [Path(file.path) for file in psutil.Process(engine.pid).open_files()]
            return any(it.name == "lock" and self.world.home.steps in it.parents for it in opened)

    # What must be true at the end

    def check(self, *, agents, gate_runs):
        """Each agent and gate ran once, every record is kept, and nothing is left lying about."""
        world, repo = self.world, self.repo
        assert [event["payload"] for event in world.events("work_interrupted")] == []
        assert world.calls() == agents
        assert len(world.query("SELECT id FROM agent_sessions")) == len(agents)
        assert len(world.events("agent_session_ended")) == len(agents)
        assert world.query("SELECT total(usd) FROM agent_sessions") == [agents.count("execution")]
        assert len(self._gate_runs.read_text().split()) == gate_runs

        world.quiet()
        assert world.query("SELECT block FROM steps WHERE finished_at IS NULL") == []
        assert (repo.status(), repo.worktrees()) == ("", [])
        assert not [*world.home.worktrees.glob("*/*"), *world.home.steps.glob("*")]

        events = self._events()
        assert events[: len(self._released_events)] == self._released_events
        exported = "".join(path.read_text() for path in sorted(world.home.events.glob("*")))
        assert list(map(json.loads, exported.splitlines())) == events

    def check_landed(self, item_id, *, made="once", commits=2, follows=None):
        """One commit, of a tree that the gate saw, is on both trunks, and the item says so."""
        repo = self.repo
        item = self.world.foundry("queue", "show", item_id, "--json").json
        assert (item["state"], item.get("landed_commit")) == ("landed", repo.tip()), item["reason"]
        assert (item["pushed"], repo.origin.tip()) == (True, repo.tip())
        assert (repo.show("made"), len(repo.subjects())) == (made, commits)
        assert repo.git("diff", "--name-only", "main^", "main") == "made"
        assert self._gate_runs.read_text().split()[-1] == repo.tip("main^{tree}")
        assert len(self.world.events("work_item_settled", item_id)) == 1
        assert repo.branches() == ["main"]
        # A copy on origin stays unless trunk holds it as it was, since others may build on it.
        may_stay = follows[3:11] if follows else "main"
        assert all(it.endswith((may_stay, "main")) for it in repo.origin.branches())

    def _events(self):
        return list(map(json.loads, self.world.query("SELECT body FROM events ORDER BY seq")))
