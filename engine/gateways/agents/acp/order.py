"""What the client is asked to do, and what it lets the agent do meanwhile."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from stores.record import Record
from stores.settings.mcp_servers import McpServer

# The client works in the agent's directory, which PYTHONPATH or `-m` could put on its path.
# So it ignores its environment, and looks for modules exactly where the engine does.
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop(1));"
    " from engine.gateways.agents.acp.client import main; main()"
)


class Rights(Record):
    """The answers to an agent's requests for permission."""

    edits: bool = False
    commands: bool = False
    network: bool = False
    folders: tuple[Path, ...] | None = ()
    """Where it may edit. None is anywhere."""

    def why_not(self, kind: str | None, paths: Sequence[Path]) -> str | None:
        """`kind` is the protocol's word for a tool. One that is unknown may well write."""
        match kind:
            case "read" | "search" | "think":
                return None
            case "fetch":
                return None if self.network else "this run has no network"
            case "execute":
                return None if self.commands else "this run may only read"
        if not self.edits:
            return "this run may only read"
        outside = next((path for path in paths if not self._covers(path)), None)
        return f"{outside} is not the agent's to change" if outside else None

    def _covers(self, path: Path) -> bool:
        if self.folders is None:
            return True
        if "\0" in str(path):
            return False
        real = Path(os.path.realpath(path))
        return any(
            real.is_relative_to(folder) and not real.is_relative_to(folder / ".git")
            for folder in (Path(os.path.realpath(each)) for each in self.folders)
        )


class Order(Record):
    job: Literal["run", "examine", "forget"] = "run"
    """To examine is to open a session and send no prompt, which costs nothing."""
    directory: Path
    rights: Rights = Rights.model_construct()
    model: str | None = None
    effort: str | None = None
    servers: tuple[tuple[str, McpServer], ...] = ()
    conversation: str | None = None
    keep: bool = False
    takes_messages: bool = False
    max_usd: float | None = None
    patience: float = 120
    """The seconds that the agent has to open a session."""
    refusal_patience: float = 30
    """The seconds that it has to show that it heard a refusal."""
    heartbeat: float = 60
    """The longest that the client stays silent while the agent is not."""

    def command(self, agent: Sequence[str]) -> tuple[str, ...]:
        search_path = json.dumps([folder for folder in sys.path if os.path.isabs(folder)])
        python = (sys.executable, "-I", "-X", f"utf8={sys.flags.utf8_mode}")
        return (*python, "-c", _START, search_path, self.to_text(), *agent)
