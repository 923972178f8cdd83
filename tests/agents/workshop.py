"""A repository with a remote and a linked worktree, and an agent to run in it."""

import subprocess
import uuid
from dataclasses import replace
from pathlib import Path

from engine.gateways.agents import Access, AgentRequest, AgentResult, SessionFiles, agent_for
from engine.gateways.agents.streams import read_result
from stores.settings.agents import Agents, Effort, Tier
from tests.agents.clis import agents_json


class Workshop:
    def __init__(self, root: Path, provider: str) -> None:
        self.root, self.provider = root, provider
        # Awkward on purpose: a sandbox rule might take these for patterns.
        self.checkout, self.worktree = root / "my [café]", root / "work tree*"
        self.origin, self.cache = root / "origin.git", root / "agent caché"
        self.settings = agents_json(provider)
        self.checkout.mkdir(parents=True)
        (self.checkout / "README.md").write_text("Hello\n")
        self.git("init", "--bare", str(self.origin))
        self.git("init", "--initial-branch=main")
        self.git("add", ".")
        self.git("config", "user.name", "Owner")
        self.git("config", "user.email", "owner@example.com")
        self.git("commit", "--message=Begin")
        self.git("remote", "add", "origin", str(self.origin))
        self.git("worktree", "add", "-b", "task", str(self.worktree))

    def git(self, *arguments: str, within: Path | None = None) -> str:
        command = ["git", "-C", str(within or self.checkout), *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def configure(self, **settings: object) -> None:
        self.settings = agents_json(self.provider, **settings)

    def owners_files(self) -> dict[Path, bytes]:
        """Every byte of the checkout, its .git and the remote.

        claude itself makes a few empty files in .git, for its sandbox to mount over.
        """
        paths = (*self.checkout.rglob("*"), *self.origin.rglob("*"))
        contents = {path: path.read_bytes() for path in paths if path.is_file()}
        return {path: content for path, content in contents.items() if content}

    def changes(self) -> list[str]:
        status = ("--no-optional-locks", "status", "--porcelain", "--untracked-files=all")
        return self.git(*status, within=self.worktree).splitlines()

    def start(self, **changes: object) -> tuple[subprocess.Popen[bytes], SessionFiles]:
        request = AgentRequest(
            prompt="Do the task.",
            directory=self.worktree,
            git_dir=self.checkout / ".git",
            remotes=("origin",),
            cache=self.cache,
            stage="execution",
            access=Access.FULL,
            tier=Tier.BALANCED,
            effort=Effort.HIGH,
            project="example",
        )
        files = SessionFiles(self.root / "runs", uuid.uuid4().hex)
        agent = agent_for(self.provider, Agents.model_validate(self.settings))
        launch = agent.prepare(replace(request, **changes), files)
        with (
            files.prompt.open("rb") as stdin,
            files.transcript.open("wb") as stdout,
            files.stderr.open("wb") as stderr,
        ):
            process = subprocess.Popen(
                launch.argv,
                cwd=self.worktree,
                env=launch.env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        return process, files

    def run(self, **changes: object) -> AgentResult:
        process, files = self.start(**changes)
        return read_result(self.provider, files, process.wait())
