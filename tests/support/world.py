"""A home, its repositories and a scripted agent, driven through the installed command."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from engine.gateways.processes import resources
from stores.disk.locks import holder, is_held
from stores.settings.sentinels import Sentinels
from tests.support.repo import CHARTER, GATE, Repo, gates_file
from tests.support.waiting import until

FOUNDRY = Path(sys.executable).with_name("foundry")
COMPLETE = {"verdict": "complete"}
DEFECT = {"verdict": "defect", "diagnosis": "It drops the last record."}
QUESTION = {
    "verdict": "blocked_on_decision",
    "finding": "Keep the old format?",
    "options": ["Keep it", "Drop it"],
}
WRITES_A_FILE = 'echo "$FOUNDRY_WORK_ITEM" > "$FOUNDRY_WORK_ITEM.txt"'

_AGENT = """\
scripts=$(dirname "$0")
cat > "$scripts/$FOUNDRY_WORK_ITEM.$FOUNDRY_STAGE.prompt"
echo "$FOUNDRY_STAGE $FOUNDRY_WORK_ITEM" >> "$scripts/calls"
script="$scripts/$FOUNDRY_PROJECT.$FOUNDRY_STAGE"
[ -e "$script" ] || script="$scripts/$FOUNDRY_STAGE"
eval "$(cat "$script")"
"""


def _usual_signals():
    """The tests themselves may run under nohup, or as a background job."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Barrier:
    """A place in a shell script where it waits for the test."""

    def __init__(self, path):
        self._reached, self._opened = path.with_suffix(".reached"), path.with_suffix(".opened")

    def __str__(self):
        reached, opened = shlex.quote(str(self._reached)), shlex.quote(str(self._opened))
        return f"touch {reached}; until [ -e {opened} ]; do sleep 0.05; done"

    @property
    def outside_a_sandbox(self):
        """For a gate that setup also tries in one, from where the test cannot be heard."""
        return f"test ! -e {shlex.quote(str(self._opened.parent / 'scripts'))} || {{ {self}; }}"

    def is_reached(self):
        return self._reached.exists()

    def wait(self):
        until(self.is_reached, self._reached.name)

    def open(self):
        self._opened.touch()


class World:
    def __init__(self, root, home):
        self.root = Path(root)
        self.home = home
        self.scripts = self.root / "scripts"
        self.scripts.mkdir(parents=True)
        self.command = [FOUNDRY]
        self._spawned = []
        (self.scripts / "agent").write_text(_AGENT)
        home.create()
        self.without_sentinels()
        self.providers(scripted={})
        self.agent(WRITES_A_FILE, COMPLETE)

    # Setting the scene

    def without_sentinels(self):
        """On the real clock, a built-in one would fire in whichever test met its minute."""
        seeds = [seed.name for seed in Sentinels().seeded().sentinels]
        self.home.sentinels.write_text(json.dumps({"sentinels": [], "seeds_offered": seeds}))

    def with_built_in_sentinels(self):
        self.home.sentinels.unlink()

    def providers(self, **providers):
        if "scripted" in providers:
            command = {"command": ["/bin/sh", str(self.scripts / "agent")], "confined": True}
            providers["scripted"] = command | providers["scripted"]
        self.home.agents.write_text(json.dumps({"version": 1, "providers": providers}))

    def agent(self, execution=None, review=None, project=None, **other_stages):
        """A stage is a shell script. A dict is an answer to print."""
        for stage, script in {"execution": execution, "review": review, **other_stages}.items():
            if isinstance(script, dict):
                script = f"printf '%s\\n' {shlex.quote(json.dumps(script))}"
            if script is not None:
                (self.scripts / (f"{project}.{stage}" if project else stage)).write_text(script)

    def repository(self, folder, files=None, gates=(GATE,), **options):
        content = {"README.md": CHARTER, **(gates_file(*gates) if gates else {}), **(files or {})}
        return Repo.create(self.root / folder, content, **options)

    def project(self, name, files=None, gates=(GATE,), trunk="main", origin=True, **entry):
        repo = self.repository(name, files, gates, trunk=trunk, origin=origin)
        self.register(name, path=str(repo.path), branch=trunk, agent="scripted", **entry)
        return repo

    def register(self, name, push=None, **entry):
        """Add or change an entry as a person with an editor would."""
        path = self.home.registry
        projects = json.loads(path.read_text())["projects"] if path.exists() else []
        by_name = {project["name"]: project for project in projects}
        actions = {} if push is None else {"actions": {"push": push}}
        by_name[name] = by_name.get(name, {"name": name}) | entry | actions
        path.write_text(json.dumps({"version": 2, "projects": list(by_name.values())}))

    def barrier(self, name="barrier"):
        return Barrier(self.root / name)

    # Running the command

    def foundry(self, *args, code=0, env=None, stdin="", cwd=None):
        done = subprocess.run(
            [*self.command, *map(str, args)],
            input=stdin.encode(),
            capture_output=True,
            env=os.environ | (env or {}),
            cwd=cwd or self.root,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert code in (None, result.code), f"exit {result.code}\n{result.out}\n{result.err}"
        assert "Traceback" not in result.err, result.err
        return result

    def spawn(self, *args, env=None):
        """Its stdout and stderr go to the file at `.log`."""
        log = self.root / f"spawned-{len(self._spawned)}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*self.command, *map(str, args)],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env=os.environ | (env or {}),
                cwd=self.root,
                preexec_fn=_usual_signals,
            )
        process.log = log
        self._spawned.append(process)
        return process

    def engine(self, env=None):
        """A lasting engine, once it holds the lock."""
        process = self.spawn("headless", env=env)
        until(lambda: holder(self.home.engine_lock) == process.pid, "the engine")
        return process

    def task(self, *args, code=0, project="app", objective="Add a file", **options):
        """Run a task to its end, and return the item."""
        return self.foundry("task", project, objective, "--json", *args, code=code, **options).json

    def submit(self, *args, **options):
        return self.task("--no-wait", *args, **options)["id"]

    # Looking at what happened

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.home.database, timeout=60)) as connection:
            return [row[0] for row in connection.execute(sql, values)]

    def item(self, item_id):
        """Straight from the database, with the disposition flattened as `--json` has it."""
        [body] = self.query("SELECT body FROM items WHERE id = ?", item_id)
        item = json.loads(body)
        return item | item.pop("disposition", {})

    def finished(self, item_id):
        until(lambda: self.item(item_id)["execution_completed"], f"{item_id} to finish")
        return self.item(item_id)

    def events(self, event_type, item_id=None):
        where = "event_type = ? AND (? IS NULL OR item_id = ?)"
        bodies = self.query(
            f"SELECT body FROM events WHERE {where} ORDER BY seq", event_type, item_id, item_id
        )
        return [json.loads(body) for body in bodies]

    def completion(self, item_id):
        [event] = self.events("task_run_completed", item_id)
        return event["payload"]

    def calls(self, item_id=None):
        """The stages that the scripted agent was run for."""
        path = self.scripts / "calls"
        calls = [line.split() for line in path.read_text().splitlines()] if path.exists() else []
        return [stage for stage, item in calls if item_id in (None, item)]

    def prompt(self, item_id, stage="execution"):
        return (self.scripts / f"{item_id}.{stage}.prompt").read_text()

    def processes(self):
        """Whatever this test has started, known by the throwaway home in its environment."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                given = process.environ()
                # A confined process has no such variable, but has its caches in that home.
                ours = given.get("FOUNDRY_HOME") == str(self.home.root) or any(
                    f"{self.home.root}/" in value for value in given.values()
                )
                if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def quiet(self):
        until(lambda: not is_held(self.home.engine_lock) and not self.processes(), "quiet")

    def end_processes(self):
        for process in self._spawned:
            process.kill()
            process.wait()
        while found := self.processes():
            for process in found:
                with suppress(psutil.Error):
                    process.kill()
        for left in resources.reserved(self.home):  # They are outside the test's folder.
            resources.release(self.home, left)
