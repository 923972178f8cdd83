"""OpenAI's Codex CLI."""

import os

from engine.gateways.agents import schemas
from engine.gateways.agents.agent import Agent, Invocation, Job
from engine.gateways.agents.caches import prepare_caches
from engine.gateways.agents.codex_config import OF_THE_WORKER, as_toml, owners_config, servers_off
from engine.gateways.agents.doctor import ProviderCheck
from engine.gateways.agents.instructions import repository_instructions
from engine.gateways.agents.request import AgentRequest
from engine.gateways.agents.toolkit import Toolkit, for_codex
from engine.gateways.checks import Check
from stores.errors import FoundryError
from stores.record import Json
from stores.settings.mcp_servers import BuiltInTool


class Codex(Agent):
    stream = "codex"
    how_to_install = "Install it with `npm install -g @openai/codex`."
    last_words = ({"type": "turn.completed"}, {"type": "turn.failed"})
    prompt_limit = 1_000_000
    has_sandbox = True
    can_continue = True

    def forget(self, conversation: str) -> None:
        check = ProviderCheck(self.name, self.settings)
        deleted = check.ask(self._program(), "delete", "--force", conversation)
        if not deleted.ok:
            raise FoundryError(deleted.complaint)

    def cannot_enforce(self, toolkit: Toolkit, read_only: bool) -> str | None:
        if toolkit.restricts and not self.settings.sandbox:  # Only that turns its plugins off.
            return "'codex' cannot be held to a list of tools while its `sandbox` is off"
        if not toolkit.permits(BuiltInTool.EDIT) and not read_only:
            return "'codex' cannot be denied `edit`. Set `edits: false`, or use claude or opencode"
        return None

    def _invocation(self, job: Job) -> Invocation:
        request = job.request
        arguments = ["exec", "--json", *([] if request.keep else ["--ephemeral"])]
        arguments += ["--cd", str(request.directory)]
        if request.git_dir is None:
            arguments.append("--skip-git-repo-check")
        config: Json = {
            "approval_policy": "never",
            "model_reasoning_effort": job.effort,
            "features.unbounded_connection_retries": False,  # Or it waits for a network forever.
        }
        variables: dict[str, str] = {}
        if self.settings.sandbox:
            arguments.append("--ignore-rules")  # A command that a rule allows skips the sandbox.
            config |= self._sandbox(request)
            # All of /tmp would be too much: other worktrees, or the checkout, may be there.
            request.temp.mkdir(parents=True, exist_ok=True)
            variables = prepare_caches(request.cache, job.environment)
            variables["TMPDIR"] = str(request.temp)
        else:
            arguments += ["--sandbox", "danger-full-access"]
        if not self.settings.network or not request.toolkit.permits(BuiltInTool.WEB):
            config["web_search"] = "disabled"
        if not request.toolkit.permits(BuiltInTool.SHELL):
            config["features.shell_tool"] = False
        if not request.toolkit.permits(BuiltInTool.READ):  # It reads all else with its shell.
            config["features.view_image"] = False
        if request.toolkit.restricts:  # A subagent's role may have settings of its own.
            config["agents.enabled"] = False
        config |= for_codex(request.toolkit)
        # The owner may have codex filter what commands inherit. Foundry's own additions, the
        # ones that block a push among them, must get through.
        config["shell_environment_policy.set"] = variables | {
            name: value
            for name, value in job.environment.items()
            if request.on_a_worker or os.environ.get(name) != value
        }
        for key, value in config.items():
            arguments += ["-c", f"{key}={as_toml(value)}"]
        if job.model:
            arguments += ["--model", job.model]
        if request.answer_schema is not None:
            arguments += ["--output-schema", str(job.files.schema)]
        if request.conversation:  # After the flags, some of which `resume` does not take.
            arguments += ["resume", request.conversation]
        return Invocation(
            arguments=[*arguments, "-"],
            before_prompt=repository_instructions(request.directory, already_read=["AGENTS.md"]),
        )

    def _sandbox(self, request: AgentRequest) -> Json:
        # A profile, because `--sandbox read-only` leaves a reviewer nowhere to run tests.
        filesystem = {
            ":root": "read",
            str(request.cache): "write",
            **({str(request.temp): "write"} if request.resources else {}),
            ":workspace_roots": {".": "read" if request.read_only else "write"},
        }
        return {
            "default_permissions": "foundry",
            "permissions.foundry.filesystem": filesystem,
            "permissions.foundry.network.enabled": self.settings.network,
            # Each of these acts from outside the sandbox.
            "features.apps": False,
            "features.hooks": False,
            "features.plugins": False,
            "mcp_servers": OF_THE_WORKER if request.on_a_worker else servers_off(),
        }

    def _fitted(self, schema: Json) -> Json:
        return schemas.strict(schema)

    def _examine(self, program: str) -> list[Check]:
        check = ProviderCheck(self.name, self.settings)
        needs_no_login = (
            "CODEX_API_KEY" in check.environment
            or owners_config().get("model_provider", "openai") != "openai"
        )
        return [
            check.version(program, "0.177.3", self.how_to_install),
            check.login(needs_no_login or check.ask(program, "login", "status").ok, "codex login"),
            *check.keys(["CODEX_API_KEY"]),
            check.sandbox_trial(check.ask(program, "sandbox", "-P", ":read-only", "true"))
            if self.settings.sandbox
            else check.sandbox_off(),
        ]
