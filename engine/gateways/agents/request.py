"""What Foundry asks of an agent, the process that will do it, and how that ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from engine.gateways.agents.toolkit import Toolkit
from engine.gateways.processes.resources import Resources
from stores.record import Json
from stores.settings.agents import Effort, Tier
from stores.work import sessions
from stores.work.sessions import Usage

if TYPE_CHECKING:
    from engine.gateways.confinement.sandbox import Sandbox


class Access(StrEnum):
    READ_ONLY = "read_only"
    FULL = "full"


@dataclass(frozen=True, kw_only=True)
class AgentRequest:
    prompt: str
    directory: Path  # A linked worktree or, with no `git_dir`, an empty folder.
    git_dir: Path | None = None  # The .git folder that the repository's worktrees share.
    remotes: tuple[str, ...] = ()
    push_urls: tuple[str, ...] = ()
    cache: Path  # Foundry's own folder for package-manager caches.
    resources: Resources | None = None
    sandbox: "Sandbox | None" = None  # For a provider with `gate_sandbox`.
    stage: str
    access: Access
    tier: Tier
    effort: Effort
    project: str
    item_id: str | None = None
    attempt: int = 1
    answer_schema: Json | None = None
    model: str | None = None  # In place of its tier's.
    toolkit: Toolkit = field(default_factory=Toolkit)
    max_usd: float | None = None  # What is left under the tightest cap.
    role: str | None = None  # The name of a Claude agent file. Other providers ignore it.
    keep: bool = False  # Have the CLI keep its conversation, for a later run to continue.
    conversation: str | None = None  # The one to continue. The prompt then holds only what is new.
    takes_messages: bool = False  # While it runs. Only for a provider that has a `channel`.
    on_a_worker: bool = False  # Which has the program, the environment and the login.
    invites_questions: bool = False  # Its prompt says how to ask the owner.

    @property
    def read_only(self) -> bool:
        return self.access is Access.READ_ONLY

    @property
    def temp(self) -> Path:
        return self.resources.temp if self.resources else self.cache / "tmp"


@dataclass(frozen=True)
class SessionFiles:
    """Where one run's input and output are kept. Every name starts with the session's id."""

    folder: Path
    session_id: str

    @property
    def transcript(self) -> Path:
        """The program's stdout, exactly as it was written."""
        return self._named("jsonl")

    @property
    def native(self) -> Path:
        """A copy of the program's own record of the run."""
        return self._named("native.jsonl")

    @property
    def stderr(self) -> Path:
        return self._named("stderr")

    @property
    def prompt(self) -> Path:
        return self._named("prompt.md")

    @property
    def input(self) -> Path:
        """The prompt as the first message of a channel."""
        return self._named("input")

    @property
    def overflow(self) -> Path:
        """The rest of a prompt that is too long for the CLI."""
        return self._named("overflow.md")

    @property
    def instructions(self) -> Path:
        return self._named("instructions.md")

    @property
    def schema(self) -> Path:
        return self._named("schema.json")

    @property
    def servers(self) -> Path:
        return self._named("mcp.json")

    @property
    def usage(self) -> Path:
        return self._named("usage.json")

    @property
    def given(self) -> tuple[Path, ...]:
        """Those that have been written for the program."""
        files = (self.prompt, self.input, self.overflow, self.instructions, self.schema, self.usage)
        return tuple(file for file in (*files, self.servers) if file.exists())

    def _named(self, suffix: str) -> Path:
        return self.folder / f"{self.session_id}.{suffix}"


@dataclass(frozen=True, kw_only=True)
class Launch:
    """A process to start in the request's directory."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    stdin: Path
    receipt: Json | None = None  # Of its channel, if its stdin is to stay open for messages.
    idle_timeout: float
    # A silent process whose last line contains one of these has finished, exited or not.
    last_words: tuple[Json, ...]
    model: str | None
    effective_effort: Effort
    effort: str = ""  # In the provider's own words.
    sandbox: "Sandbox | None" = None  # For a worker to hold it to.


class FailureKind(StrEnum):
    AUTH = "auth"
    BILLING = "billing"
    USAGE_LIMIT = "usage_limit"
    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    UNKNOWN_MODEL = "unknown_model"
    SANDBOX = "sandbox"
    UNAVAILABLE = "unavailable"  # A command said so, with exit 75.
    BUDGET = "budget"
    INVALID_ANSWER = "invalid_answer"
    INTERRUPTED = "interrupted"
    SESSION_GONE = sessions.SESSION_GONE  # A conversation could not be continued.
    REFUSED = "refused"  # By the model.
    TOKEN_LIMIT = "token_limit"
    PROTOCOL = "protocol"
    TOLD = sessions.TOLD  # Its owner interrupted it, once its conversation had begun.
    STOPPED = "stopped"  # By its supervisor.
    FAULT = "fault"


_FAULTS_OF_THE_RUN = frozenset(
    {
        FailureKind.BUDGET,
        FailureKind.INVALID_ANSWER,
        FailureKind.INTERRUPTED,
        FailureKind.SESSION_GONE,
        FailureKind.REFUSED,
        FailureKind.TOKEN_LIMIT,
        FailureKind.PROTOCOL,
        FailureKind.TOLD,
        FailureKind.STOPPED,
        FailureKind.FAULT,
    }
)


@dataclass(frozen=True)
class AgentFailure:
    kind: FailureKind
    message: str
    retry_at: datetime | None = None

    @property
    def provider_unavailable(self) -> bool:
        """Whether any other run on this provider would fail the same way just now."""
        return self.kind not in _FAULTS_OF_THE_RUN


@dataclass(frozen=True, kw_only=True)
class AgentResult:
    failure: AgentFailure | None = None
    text: str = ""  # The agent's closing prose.
    answer: Json | None = None  # Not checked against the schema. None after a failure.
    usage: Usage | None = None  # None means unmeasured, which is not the same as free.
    usage_is_total: bool = False  # It includes the earlier runs of the conversation.
    cost_is_total: bool = False  # Its cost does, even if its tokens do not.
    conversation: str | None = None  # The CLI's own id for it.
    usage_fault: str | None = None  # Why a cost that was reported could not be read.
    refusals: tuple[str, ...] = ()
    unreadable: str = ""  # Why there is no answer, if one seems to have been meant.
    told: bool = False  # It was cut short for an urgent message, which it has yet to be given.

    @property
    def breakdown(self) -> AgentFailure | None:
        """A failure of the run itself, as opposed to an answer that was given and will not do."""
        answered = self.failure and self.failure.kind is FailureKind.INVALID_ANSWER
        return None if answered else self.failure

    def gave_no(self, what: str) -> str:
        return f"gave no {what}: {self.unreadable}" if self.unreadable else f"gave no {what}"
