"""What every provider does alike. A subclass says how its own program is started."""

import json
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from engine.gateways.agents.confining import confined, for_an_agent
from engine.gateways.agents.request import AgentRequest, Launch, SessionFiles
from engine.gateways.agents.streams import CHANNELS
from engine.gateways.agents.streams.common import Channel
from engine.gateways.agents.toolkit import Toolkit, in_mcp_json
from engine.gateways.checks import Check
from engine.gateways.environment import agent_environment, child_environment
from stores.disk.files import write_atomically
from stores.errors import FoundryError, Refused
from stores.record import Json
from stores.settings.agents import ProviderSettings
from stores.text import storable

# Always first, because a CLI takes a prompt that opens with a slash for one of its own commands.
OPENING = "Foundry is running you unattended, so nobody can answer a question."
OPENING_WITH_QUESTIONS = "Foundry is running you unattended, so ask only in the way given below."


@dataclass(frozen=True, kw_only=True)
class Job:
    """A request, with what the provider's settings make of it."""

    request: AgentRequest
    files: SessionFiles
    model: str | None
    effort: str
    environment: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class Invocation:
    arguments: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    before_prompt: str = ""
    after_prompt: str = ""


class Agent(ABC):
    stream: ClassVar[str]  # The format of its output, for `read_result` and `parse_line`.
    how_to_install: ClassVar[str]
    has_sandbox: ClassVar[bool] = False
    can_continue = False  # Whether it heeds a request's `keep` and `conversation`.
    can_travel: ClassVar[bool] = True  # Whether it runs with none of Foundry's libraries.
    last_words: ClassVar[tuple[Json, ...]] = ()
    usual_idle_timeout: ClassVar[int] = 1200
    prompt_limit: ClassVar[int | None] = None  # The most characters it takes on stdin.

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        self.name = name
        self.settings = settings

    @property
    def confined(self) -> bool:
        """Whether it keeps to its directory, by a sandbox or on the owner's word."""
        sandboxed = self.settings.gate_sandbox or (self.has_sandbox and self.settings.sandbox)
        return self.settings.confined or sandboxed

    @property
    def channel(self) -> Channel | None:
        return CHANNELS.get(self.stream)

    def require_confined(self, what: str = "A campaign") -> None:
        if not self.confined:
            raise Refused(
                f"{what} needs a provider that keeps to its directory, and '{self.name}' has no"
                " sandbox on. Choose another, or vouch for it with `confined` in agents.json."
                " `gate_sandbox` there gives it one."
            )

    def offline(self) -> Self:
        """With no network for its tools. It still reaches its model."""
        return type(self)(self.name, self.settings.but(network=False))

    def passing(self, variables: Sequence[str]) -> Self:
        passed = (*self.settings.pass_env, *variables)
        return type(self)(self.name, self.settings.but(pass_env=passed))

    def cannot_enforce(self, toolkit: Toolkit, read_only: bool) -> str | None:
        """Why it could not be held to those tools. Asking an agent nicely does not count."""
        if not toolkit.restricts:
            return None
        return f"'{self.name}' cannot be held to a list of tools. Use claude or opencode"

    def require_installed(self, search_path: str | None = None) -> None:
        self._program(search_path)

    def require_usable(self, pool: str | None, search_path: str | None = None) -> None:
        """Only a worker can tell whether it has the program, which it does before any spend."""
        if pool is None:
            self.require_installed(search_path)
        elif not self.can_travel:
            raise Refused(
                f"Provider '{self.name}' cannot run on pool '{pool}', because an ACP agent needs"
                " Foundry installed beside it. Choose another provider, or run on this host."
            )

    def checks(self) -> list[Check]:
        """Blocking, and free: no model is called."""
        try:
            return self._examine(self._program())
        except FoundryError:
            missing = f"{self.program_name} was not found"
            return [
                Check(subject=self.name, status="problem", detail=missing, fix=self.how_to_install)
            ]

    def prepare(self, request: AgentRequest, files: SessionFiles) -> Launch:
        """Blocking. Safe to repeat while an earlier process is still reading its files."""
        program = self.program_name if request.on_a_worker else self._program()
        if why := self.cannot_enforce(request.toolkit, request.read_only):
            raise Refused(f"{why}.")
        effective = self.settings.capped(request.tier, request.effort)
        model = request.model or self.settings.models.get(request.tier)
        effort = self.settings.effort.get(effective, effective.value)
        inherited = agent_environment(self.settings.pass_env, request.remotes, request.push_urls)
        environment = ({} if request.on_a_worker else inherited) | {
            "PWD": str(request.directory),
            "FOUNDRY_STAGE": request.stage,
            "FOUNDRY_ACCESS": request.access.value,
            "FOUNDRY_PROJECT": request.project,
            "FOUNDRY_WORK_ITEM": request.item_id or "",
            "FOUNDRY_ATTEMPT": str(request.attempt),
            "FOUNDRY_MODEL": model or "",
            "FOUNDRY_EFFORT": effort,
            "FOUNDRY_MAX_USD": "" if request.max_usd is None else str(request.max_usd),
            "FOUNDRY_USAGE_FILE": str(files.usage),
        }
        environment |= request.resources.variables if request.resources else {}
        environment.pop("FOUNDRY_QUESTION_FILE", None)
        if request.resources and not request.read_only:
            questions = request.resources.questions_of(files.session_id)
            environment["FOUNDRY_QUESTION_FILE"] = str(questions)
        environment.pop("FOUNDRY_ANSWER_SCHEMA", None)
        if request.answer_schema is not None:
            write_text(files.schema, json.dumps(self._fitted(request.answer_schema)))
            environment["FOUNDRY_ANSWER_SCHEMA"] = str(files.schema)
        environment.pop("FOUNDRY_MCP_CONFIG", None)
        if any(request.toolkit.offers()):
            write_text(files.servers, json.dumps(in_mcp_json(request.toolkit)))
            environment["FOUNDRY_MCP_CONFIG"] = str(files.servers)
        job = Job(request=request, files=files, model=model, effort=effort, environment=environment)
        invocation = self._invocation(job)
        before = "" if request.conversation else invocation.before_prompt
        opening = OPENING_WITH_QUESTIONS if request.invites_questions else OPENING
        prompt = (opening, before, request.prompt, invocation.after_prompt)
        self._write_prompt("\n\n".join(filter(None, prompt)), files)
        channel = self.channel if request.takes_messages else None
        if channel:
            first = channel.encode(str(uuid.uuid4()), files.prompt.read_bytes().decode())
            write_atomically(files.input, first)
        launch = Launch(
            stdin=files.input if channel else files.prompt,
            receipt=channel.receipt if channel else None,
            argv=(program, *invocation.arguments),
            env={**environment, **invocation.variables},
            idle_timeout=self.settings.idle_timeout_secs or self.usual_idle_timeout,
            last_words=self.last_words,
            model=model,
            effective_effort=effective,
            effort=effort,
        )
        if request.sandbox is None:
            return launch
        allowed = for_an_agent(request.sandbox, self.settings, files, *self._own_files())
        if request.on_a_worker:
            return replace(launch, sandbox=allowed)
        return confined(launch, allowed, self.settings)

    def can_forget(self, files: SessionFiles) -> bool:
        """Blocking. Whether there is any use in asking it to, going by a run that it kept."""
        return True

    def forget(self, conversation: str) -> None:  # noqa: B027
        """Blocking. Deletes a conversation that was kept, if it is still there."""

    @abstractmethod
    def _invocation(self, job: Job) -> Invocation: ...

    @abstractmethod
    def _examine(self, program: str) -> list[Check]: ...

    def _own_files(self) -> tuple[Sequence[Path], Sequence[Path]]:
        """What it has to read, and to write, in a sandbox that hides the home."""
        return (), ()

    def _fitted(self, schema: Json) -> Json:
        return schema

    def _write_prompt(self, prompt: str, files: SessionFiles) -> None:
        if self.prompt_limit and len(prompt) > self.prompt_limit:
            write_text(files.overflow, prompt[self.prompt_limit :])
            rest = f"[This prompt continues in {files.overflow}. Read that before you start.]"
            prompt = f"{prompt[: self.prompt_limit]}\n\n{rest}"
        write_text(files.prompt, prompt)

    @property
    def program_name(self) -> str:
        return self.name

    def _program(self, search_path: str | None = None) -> str:
        found = shutil.which(self.program_name, path=search_path or child_environment()["PATH"])
        if found is None:
            raise FoundryError(
                f"Provider '{self.name}' cannot run: {self.program_name} was not found. "
                f"{self.how_to_install}"
            )
        return os.path.abspath(found)


def write_text(path: Path, text: str) -> None:
    write_atomically(path, storable(text).encode())
