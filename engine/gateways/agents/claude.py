"""Claude Code."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from engine.gateways.agents import schemas
from engine.gateways.agents.agent import Agent, Invocation, Job, write_text
from engine.gateways.agents.caches import prepare_caches
from engine.gateways.agents.doctor import ProviderCheck
from engine.gateways.agents.instructions import repository_instructions, role_instructions
from engine.gateways.agents.request import AgentRequest
from engine.gateways.agents.toolkit import Toolkit, for_claude
from engine.gateways.checks import Check
from stores.disk.files import delete_tree
from stores.record import Json
from stores.settings.mcp_servers import BuiltInTool

# The sandbox mounts over these while a command runs. Killed, it leaves them as empty files.
SANDBOX_LITTER = (
    *(".bash_profile", ".bashrc", ".profile", ".zprofile", ".zshrc"),
    *(".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".ripgreprc", ".vscode"),
    *(".claude/agents", ".claude/commands", ".claude/hooks", ".claude/launch.json"),
    *(".claude/loop.md", ".claude/output-styles", ".claude/routines", ".claude/skills"),
    *(".claude/scheduled_tasks.json", ".claude/settings.json", ".claude/settings.local.json"),
    ".claude/workflows",
)
# Settings files could run hooks outside the sandbox, or grant more than Foundry does.
_NO_SETTINGS = ("--setting-sources", "")
_TOOLS = {
    BuiltInTool.READ: ("Read", "Grep", "Glob"),
    BuiltInTool.SHELL: ("Bash",),
    BuiltInTool.WEB: ("WebFetch", "WebSearch"),
    BuiltInTool.EDIT: ("Edit", "Write"),
}


class Claude(Agent):
    stream = "claude"
    how_to_install = "Install it with `npm install -g @anthropic-ai/claude-code`."
    last_words = ({"type": "result"},)
    has_sandbox = True
    can_continue = True

    def forget(self, conversation: str) -> None:
        # `claude purge` goes by folder, and would take the owner's own conversations there too.
        home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
        for path in list(home.glob(f"projects/*/{conversation}*")):
            delete_tree(path)
            with suppress(OSError):  # Only if that has emptied it.
                path.parent.rmdir()
        for folder in ("session-env", "file-history"):
            delete_tree(home / folder / conversation)

    def cannot_enforce(self, toolkit: Toolkit, read_only: bool) -> str | None:
        return None

    def _invocation(self, job: Job) -> Invocation:
        request = job.request
        role = role_instructions(request.directory, request.role)
        instructions = f"{role}\n\n{repository_instructions(request.directory)}".strip()
        arguments = [
            *("--print", "--output-format", "stream-json", "--verbose"),
            *(*_NO_SETTINGS, "--strict-mcp-config"),
            *([] if request.keep else ["--no-session-persistence"]),
            *("--effort", job.effort),
            *self._permissions(request),
        ]
        if any(request.toolkit.offers()):
            arguments += ["--mcp-config", str(job.files.servers)]
        if request.takes_messages:
            arguments += ["--input-format", "stream-json", "--replay-user-messages"]
        if request.conversation:  # It restores no flag, so all of them are given again.
            arguments += ["--resume", request.conversation]
        if job.model:
            arguments += ["--model", job.model]
        if request.max_usd is not None:
            arguments += ["--max-budget-usd", f"{request.max_usd:.9f}".rstrip("0").rstrip(".")]
        if instructions:
            write_text(job.files.instructions, instructions)
            arguments += ["--append-system-prompt-file", str(job.files.instructions)]
        if request.answer_schema is not None:
            arguments += ["--json-schema", json.dumps(self._fitted(request.answer_schema))]
        variables = {
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # They keep it alive past its result.
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # Or the reviewer would share the author's.
            "CLAUDE_CODE_EFFORT_LEVEL": job.effort,  # An inherited one would beat the cap.
            "BASH_DEFAULT_TIMEOUT_MS": "600000",  # Two minutes is too short for a test suite.
        }
        if request.resources:  # Its sandbox replaces TMPDIR with a folder below this one.
            variables["CLAUDE_CODE_TMPDIR"] = str(request.temp)
        if self.settings.sandbox:
            arguments += ["--settings", json.dumps({"sandbox": self._sandbox(request)})]
            variables |= prepare_caches(request.cache, job.environment)
        return Invocation(arguments=arguments, variables=variables)

    def _permissions(self, request: AgentRequest) -> list[str]:
        has = {
            BuiltInTool.READ: True,
            BuiltInTool.SHELL: self.settings.sandbox or not request.read_only,
            BuiltInTool.WEB: self.settings.network,
            BuiltInTool.EDIT: not request.read_only,
        }
        kinds = [kind for kind in has if has[kind] and request.toolkit.permits(kind)]
        offered = [tool for kind in kinds for tool in _TOOLS[kind]]
        # Editing is not allowed outright: `acceptEdits` permits it in the worktree alone.
        allowed = [tool for tool in offered if tool not in _TOOLS[BuiltInTool.EDIT]]
        of_servers, denied = for_claude(request.toolkit)
        return [
            *("--permission-mode", "dontAsk" if request.read_only else "acceptEdits"),
            *("--tools", ",".join(offered), "--allowedTools", ",".join(allowed + of_servers)),
            *(["--disallowedTools", ",".join(denied)] if denied else []),
        ]

    def _sandbox(self, request: AgentRequest) -> Json:
        read_only = filter(
            None, [request.git_dir, request.directory if request.read_only else None]
        )
        return {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {
                "allowWrite": [
                    str(request.cache),
                    *([str(request.temp)] if request.resources else []),
                ],
                "denyWrite": list(map(str, read_only)),
            },
            "network": {
                "allowedDomains": ["*"] if self.settings.network else [],
                "allowLocalBinding": True,
            },
        }

    def _fitted(self, schema: Json) -> Json:
        return schemas.plain(schema)

    def _examine(self, program: str) -> list[Check]:
        check = ProviderCheck(self.name, self.settings)
        return [
            check.version(program, "2.1.358", self.how_to_install),
            check.login(
                check.ask(program, *_NO_SETTINGS, "auth", "status").ok, "claude auth login"
            ),
            *check.keys(["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
            _try_sandbox(check) if self.settings.sandbox else check.sandbox_off(),
        ]


def _try_sandbox(check: ProviderCheck) -> Check:
    if sys.platform == "darwin":
        trial = check.ask("/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)", "true")
        return check.sandbox_trial(trial)
    path = check.environment["PATH"]
    if missing := [name for name in ("bwrap", "socat") if not shutil.which(name, path=path)]:
        fix = "Install bubblewrap and socat with your package manager."
        return check.sandbox_fault(f"{' and '.join(missing)} not found", fix)
    mounts = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
    return check.sandbox_trial(check.ask("bwrap", "--unshare-all", *mounts, "true"))
