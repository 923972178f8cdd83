"""opencode, which has no sandbox. A read-only run is given no tool that can write."""

import json
from collections.abc import Sequence
from pathlib import Path

from engine.gateways.agents import schemas
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.doctor import ProviderCheck
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.agents.request import AgentRequest
from engine.gateways.agents.toolkit import Toolkit, for_opencode
from engine.gateways.checks import Check
from stores.errors import FoundryError
from stores.settings.agents import ProviderSettings
from stores.settings.mcp_servers import BuiltInTool

_TOOLS = {
    BuiltInTool.READ: ("read", "grep", "glob", "list"),
    BuiltInTool.EDIT: ("edit",),
    BuiltInTool.SHELL: ("bash",),
    BuiltInTool.WEB: ("webfetch", "websearch"),
}
_SETTINGS = "OPENCODE_CONFIG_CONTENT"


class Opencode(Agent):
    stream = "opencode"
    how_to_install = "Install it with `npm install -g opencode-ai`."
    last_words = ({"type": "step_finish", "part": {"reason": "stop"}},)

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        super().__init__(name, settings)
        # Confined, it keeps its conversations in a home that is thrown away.
        self.can_continue = not settings.gate_sandbox

    def cannot_enforce(self, toolkit: Toolkit, read_only: bool) -> str | None:
        return None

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
                **_with_servers(job),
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
        # A subagent, or a server of the owner's, would be a way round a list of tools.
        others = "deny" if request.toolkit.restricts else writing
        return {
            "*": others,
            **dict.fromkeys(_TOOLS[BuiltInTool.READ], "allow"),
            **dict.fromkeys(("edit", "bash"), writing),
            "task": others,
            **dict.fromkeys(_TOOLS[BuiltInTool.WEB], browsing),
            **{tool: "deny" for kind in request.toolkit.withheld for tool in _TOOLS[kind]},
            **for_opencode(request.toolkit)[1],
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


def _with_servers(job: Job) -> dict[str, str]:
    """The owner may keep settings of their own in the same variable."""
    servers = for_opencode(job.request.toolkit)[0]
    if not servers:
        return {}
    try:
        own = json.loads(job.environment.get(_SETTINGS) or "{}")
        return {_SETTINGS: json.dumps(own | {"mcp": own.get("mcp", {}) | servers})}
    except (ValueError, TypeError, AttributeError):
        raise FoundryError(
            f"{_SETTINGS} must be plain JSON, for MCP servers to be added."
        ) from None
