"""opencode, which has no sandbox. A read-only run is given no tool that can write."""

import json
from collections.abc import Sequence
from pathlib import Path

from engine.gateways.agents import schemas
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.doctor import ProviderCheck
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.agents.request import AgentRequest
from engine.gateways.checks import Check
from stores.settings.agents import ProviderSettings


class Opencode(Agent):
    stream = "opencode"
    how_to_install = "Install it with `npm install -g opencode-ai`."
    last_words = ({"type": "step_finish", "part": {"reason": "stop"}},)

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        super().__init__(name, settings)
        # Confined, it keeps its conversations in a home that is thrown away.
        self.can_continue = not settings.gate_sandbox

    def _invocation(self, job: Job) -> Invocation:
        request = job.request
        arguments = [
            *("run", "--format", "json", "--pure", "--dir", str(request.directory)),
            *("--title", f"Foundry {request.stage}"),  # Or it pays a model to think of one.
            *("--variant", job.effort),
        ]
        if request.conversation:
            arguments += ["--session", request.conversation]
        if job.model:
            arguments += ["--model", job.model]
        return Invocation(
            arguments=arguments,
            variables={
                "OPENCODE_PERMISSION": json.dumps(self._permissions(request)),
                # The worktree's own settings could grant more. This also hides its AGENTS.md.
                "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
            },
            before_prompt=repository_instructions(request.directory),
            after_prompt=schemas.in_words(request.answer_schema),
        )

    def _own_files(self) -> tuple[Sequence[Path], Sequence[Path]]:
        """It renews its login. Its settings are only read, or it could plant a plugin there."""
        home = Path.home()
        return [home / ".config/opencode"], [home / ".local/share/opencode/auth.json"]

    def _permissions(self, request: AgentRequest) -> dict[str, str]:
        """Nothing is left at "ask", which ends an unattended run on the spot."""
        writing = "deny" if request.read_only else "allow"
        browsing = "allow" if self.settings.network else "deny"
        return {
            "*": writing,
            **dict.fromkeys(("read", "grep", "glob", "list"), "allow"),
            **dict.fromkeys(("edit", "bash", "task"), writing),
            **dict.fromkeys(("webfetch", "websearch"), browsing),
            "external_directory": "deny" if self.settings.sandbox else "allow",
            "question": "deny",
        }

    def _examine(self, program: str) -> list[Check]:
        check = ProviderCheck(self.name, self.settings)
        offered = check.ask(program, "models").output.split()  # Only those it has a login for.
        return [
            check.version(program, "1.19.5", self.how_to_install),
            check.login(set(self.settings.models.values()) <= set(offered), "opencode auth login"),
            *check.keys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY"]),
            check.no_sandbox(),
        ]
