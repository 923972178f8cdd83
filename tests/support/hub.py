"""What GitHub knows about one repository, kept in a file. Its commits are in a bare origin.

The scripted `gh` answers from this, and so does the server that the real `gh` is checked against.
"""

import fcntl
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from .hosting import now

REPO = "acme/app"
SITE = f"https://github.example.com/{REPO}"


class Refusal(Exception):
    """A GraphQL error's message."""


class Hub:
    def __init__(self, path):
        self.path = Path(path)

    def create(self, origin):
        blank = {"issues": [], "pulls": [], "runs": [], "calls": [], "faults": {}}
        blank |= {"statuses": [], "ids": 100}
        self.path.write_text(json.dumps(blank | {"origin": str(origin), "login": "valid"}))

    @contextmanager
    def state(self):
        with self.path.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            state = json.load(file)
            yield state
            file.seek(0)
            json.dump(state, file)
            file.truncate()

    def __getitem__(self, key):
        with self.state() as state:
            return state[key]

    def __setitem__(self, key, value):
        with self.state() as state:
            state[key] = value

    def repository(self, name):
        if name != REPO:
            raise Refusal(f"Could not resolve to a Repository with the name '{name}'.")
        return {"viewerPermission": "WRITE"}

    def numbered(self, number):
        for found in (*self["issues"], *self["pulls"]):
            if found["number"] == number:
                return found
        raise Refusal(f"Could not resolve to an issue or pull request with the number of {number}.")

    def pulls_from(self, head):
        return [pull for pull in reversed(self["pulls"]) if pull["headRefName"] == head]

    def open_pull(self, head, base, title, body):
        if any(pull["state"] == "OPEN" for pull in self.pulls_from(head)):
            raise Refusal(f"A pull request already exists for acme:{head}.")
        verify = ["git", "-C", self["origin"], "show-ref", "--quiet", f"refs/heads/{head}"]
        if subprocess.run(verify).returncode:
            raise Refusal("Head ref must be a branch")
        fields = {"headRefName": head, "baseRefName": base, "isCrossRepository": False}
        return self.add("pulls", title=title, body=body, mergeCommit=None, **fields)

    def add(self, kind, **fields):
        with self.state() as state:
            number = len(state["issues"]) + len(state["pulls"]) + 1
            url = f"{SITE}/{'pull' if kind == 'pulls' else kind}/{number}"
            lists = {name: [] for name in ("labels", "events", "comments", "reviews", "lines")}
            made = {"number": number, "url": url, "by": "owner", "createdAt": now()}
            state[kind].append(made | lists | {"state": "OPEN"} | fields)
            return state[kind][-1]

    def runs_on(self, ref):
        return [run for run in reversed(self["runs"]) if run["headBranch"] == ref]

    def run(self, run_id):
        return next(run for run in self["runs"] if run["databaseId"] == run_id)
