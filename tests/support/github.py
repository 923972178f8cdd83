"""GitHub's side of a test: the people who merge, and the pipelines that run."""

import os
import shlex
import shutil
import sys
import zlib
from pathlib import Path

from tests.support.hub import SITE, Hub

WORKFLOW = {".github/workflows/ci.yml": "on: push\n"}


class Site(Hub):
    def __init__(self, root, repo):
        super().__init__(root / "github.json")
        self.repo, self.gh = repo, root / "bin" / "gh"
        self.create(repo.origin.path)

    def script_gh(self):
        """Returns a PATH on which this is the only `gh`, so that deleting it leaves none."""
        root = f"PYTHONPATH={Path(__file__).parents[2]}"
        script = shlex.join(["env", root, sys.executable, "-S", "-m", "tests.support.gh"])
        self.gh.parent.mkdir()
        self.gh.write_text(f'#!/bin/sh\nexec {script} {shlex.quote(str(self.path))} "$@"\n')
        self.gh.chmod(0o755)
        return os.pathsep.join([str(self.gh.parent), *map(self._without_gh, os.get_exec_path())])

    def _without_gh(self, folder):
        if not shutil.which("gh", path=folder):
            return folder
        copy = self.gh.parent / folder.replace(os.sep, "-")
        if not copy.exists():
            copy.mkdir()
            for name in set(os.listdir(folder)) - {"gh"}:
                (copy / name).symlink_to(Path(folder, name))
        return str(copy)

    def set(self, **facts):
        with self.state() as state:
            state.update(facts)

    def issue(self, title, body, state="OPEN"):
        return self.add("issues", title=title, body=body, state=state)["number"]

    def change(self, number, **fields):
        with self.state() as state:
            next(pull for pull in state["pulls"] if pull["number"] == number).update(fields)

    def close(self, number=1):
        self.change(number, state="CLOSED")

    def merge(self, number=1, method="squash"):
        """As GitHub's three buttons do, each of which makes new commits."""
        pull, clone = self.numbered(number), self.repo.colleague()
        head = f"origin/{pull['headRefName']}"
        if method == "merge":
            clone.git("merge", "--no-ff", "--message", f"Merge pull request #{number}", head)
        elif method == "squash":
            clone.git("merge", "--squash", head)
            clone.git("commit", "--message", f"{pull['title']} (#{number})")
        else:
            clone.git("cherry-pick", f"HEAD..{head}")
        clone.git("push", "origin", "HEAD")
        self.change(number, state="MERGED", mergeCommit={"oid": clone.tip()})
        return clone.tip()

    def workflow_run(self, ref, conclusion, commit=None, name="CI", event="push", log="", file=""):
        """An empty conclusion is a run in progress."""
        with self.state() as state:
            run_id = 9_000_000_001 + len(state["runs"])
            run = {
                "databaseId": run_id,
                "workflowDatabaseId": zlib.crc32((file or name).encode()),
                "workflowName": name,
                "event": event,
                "headBranch": ref,
                "headSha": commit or self.repo.origin.tip(f"{ref}^{{commit}}"),
                "status": "completed" if conclusion else "in_progress",
                "conclusion": conclusion,
                "url": f"{SITE}/actions/runs/{run_id}",
                "log": log,
            }
            state["runs"].append(run)
        return run_id

    def conclude(self, conclusion):
        with self.state() as state:
            state["runs"][-1].update(status="completed", conclusion=conclusion)
