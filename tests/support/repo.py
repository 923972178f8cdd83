"""Real git repositories for tests."""

import json
import subprocess
from pathlib import Path

CHARTER = "# App\n\n" + "A small program that exists so that there is something to change. " * 2
GATE = {"name": "check", "command": "test ! -e broken", "required": True}
_OWNER = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]


def gates_file(*gates):
    return {".hone-gates.json": json.dumps({"gates": list(gates)})}


class Repo:
    def __init__(self, path, trunk="main"):
        self.path = Path(path)
        self.trunk = trunk
        self.origin = None

    @classmethod
    def create(cls, path, files, trunk="main", origin=True):
        repo = cls(path, trunk)
        repo.path.mkdir(parents=True)
        repo.git("init", "--initial-branch", trunk, "--template=")
        repo.commit(files, "Start")
        if origin:
            repo.origin = cls(f"{path}.git", trunk)
            repo.git("clone", "--bare", "--template=", ".", repo.origin.path)
            repo.git("remote", "add", "origin", repo.origin.path)
            repo.git("fetch", "origin")
        return repo

    def git(self, *args):
        done = subprocess.run(
            ["git", *_OWNER, "-c", "core.quotePath=false", *map(str, args)],
            cwd=self.path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"git {args}: {done.stderr}"
        return done.stdout.rstrip("\n")

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="The owner's change"):
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--no-verify", "--no-gpg-sign", "--message", message)
        return self.tip("HEAD")

    def publish(self, files, message="The owner's change"):
        commit = self.commit(files, message)
        self.git("push", "--no-verify", "origin", "HEAD")
        return commit

    def colleague(self):
        """Another clone of origin, level with it."""
        other = Repo(f"{self.path}-colleague", self.trunk)
        if other.path.exists():
            other.git("pull", "--ff-only")
        else:
            self.git("clone", "--template=", self.origin.path, other.path)
        return other

    def hook(self, name, script):
        hooks = self.path / (".git/hooks" if (self.path / ".git").exists() else "hooks")
        hooks.mkdir(exist_ok=True)
        (hooks / name).write_text(f"#!/bin/sh\n{script}\n")
        (hooks / name).chmod(0o755)

    def tip(self, ref=None):
        return self.git("rev-parse", ref or self.trunk)

    def files(self, ref=None):
        return set(self.git("ls-tree", "-r", "--name-only", ref or self.trunk).splitlines())

    def show(self, path, ref=None):
        return self.git("show", f"{ref or self.trunk}:{path}")

    def subjects(self, ref=None):
        return self.git("log", "--format=%s", ref or self.trunk).splitlines()

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").splitlines()

    def worktrees(self):
        listing = self.git("worktree", "list", "--porcelain").splitlines()
        return [line.split(" ", 1)[1] for line in listing if line.startswith("worktree ")][1:]

    def status(self):
        return self.git("status", "--porcelain")
