"""Output to read and requests to prepare, without running any CLI."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from engine.gateways.agents import (
    Access,
    AgentRequest,
    AgentResult,
    Launch,
    SessionFiles,
    agent_for,
)
from engine.gateways.agents.streams import read_result
from stores.record import Json
from stores.settings.agents import Agents, Effort, Tier

# What the real CLIs printed. Each scripted reply billed 100 fresh input tokens, 1000 cached,
# 50 written to the cache and 20 of output.
CAPTURED = Path(__file__).parent / "captured"


def captured(name: str) -> bytes:
    return (CAPTURED / f"{name}.jsonl").read_bytes()


def jsonl(*records: object) -> bytes:
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def after(flag: str, launch: Launch) -> str:
    return launch.argv[launch.argv.index(flag) + 1]


@dataclass(frozen=True)
class AgentHarness:
    root: Path

    @property
    def files(self) -> SessionFiles:
        return SessionFiles(self.root / "runs", "one")

    @property
    def worktree(self) -> Path:
        return self.root / "worktree"

    def write(self, name: str, text: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def install(self, program: str, script: str = "") -> None:
        self.write(f"bin/{program}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def read(
        self, stream: str, stdout: bytes, exit_code: int | None = 0, stderr: bytes = b""
    ) -> AgentResult:
        self.files.folder.mkdir(exist_ok=True)
        self.files.transcript.write_bytes(stdout)
        self.files.stderr.write_bytes(stderr)
        return read_result(stream, self.files, exit_code)

    def prepare(self, provider: str, settings: Json | None = None, **changes: object) -> Launch:
        self.install(provider)
        own = {"command": ["mine", "--quiet"]} if provider == "mine" else {}
        agents = Agents.model_validate({"providers": {provider: own | (settings or {})}})
        request = AgentRequest(
            prompt="Do the task.",
            directory=self.worktree,
            git_dir=self.root / "checkout" / ".git",
            remotes=("upstream",),
            cache=self.root / "cache",
            stage="execution",
            access=Access.FULL,
            tier=Tier.BALANCED,
            effort=Effort.HIGH,
            project="example",
            item_id="item-1",
        )
        return agent_for(provider, agents).prepare(replace(request, **changes), self.files)
