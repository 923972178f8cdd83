"""How an agent run ended."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from stores.record import Json
from stores.usage import Usage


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
    FAULT = "fault"


_FAULTS_OF_THE_RUN = frozenset(
    {FailureKind.BUDGET, FailureKind.INVALID_ANSWER, FailureKind.INTERRUPTED, FailureKind.FAULT}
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
    usage_fault: str | None = None  # Why a cost that was reported could not be read.
    refusals: tuple[str, ...] = ()
    unreadable: str = ""  # Why there is no answer, if one seems to have been meant.

    @property
    def breakdown(self) -> AgentFailure | None:
        """A failure of the run itself, as opposed to an answer that was given and will not do."""
        answered = self.failure and self.failure.kind is FailureKind.INVALID_ANSWER
        return None if answered else self.failure

    def gave_no(self, what: str) -> str:
        return f"gave no {what}: {self.unreadable}" if self.unreadable else f"gave no {what}"
