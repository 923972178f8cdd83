"""Why a run failed, from how the agent's turn stopped or from the error that it returned."""

import json
import re

from engine.gateways.agents.request import AgentFailure, FailureKind
from engine.gateways.agents.streams.common import kind_of_status

_STOPS = {
    "refusal": AgentFailure(FailureKind.REFUSED, "The model refused to continue."),
    "max_tokens": AgentFailure(FailureKind.TOKEN_LIMIT, "The model reached its limit of tokens."),
    "max_turn_requests": AgentFailure(
        FailureKind.TOKEN_LIMIT, "The agent reached its limit of model requests for one turn."
    ),
    "cancelled": AgentFailure(FailureKind.INTERRUPTED, "The agent cancelled its own turn."),
}
_CODES = {-32000: FailureKind.AUTH, -32003: FailureKind.USAGE_LIMIT, -32004: FailureKind.SERVER}
# Most agents pass on whatever a model's API said as an internal error, with no code of its own.
_WORDS = {
    FailureKind.AUTH: (
        r"(invalid|incorrect|missing) (x-)?api[ -]key|api key is (invalid|missing)"
        r"|authentication_error|ProviderAuthError|not logged in|\bunauthorized\b"
    ),
    FailureKind.BILLING: r"credit balance is too low|insufficient_quota|your current quota",
    FailureKind.USAGE_LIMIT: r"usage limit",
    FailureKind.RATE_LIMIT: r"rate[ _]limit|too many requests",
    FailureKind.SERVER: r"\boverloaded|internal server error|service unavailable",
    FailureKind.TOKEN_LIMIT: r"prompt is too long|context[ _]length|ContextOverflowError",
}
_STATUS = re.compile(r"(?:API Error|status(?: ?code)?)\W{1,3}([45]\d\d)\b", re.IGNORECASE)


class Failed(Exception):
    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.failure = AgentFailure(kind, message)


def failure_of_stop(reason: str) -> AgentFailure | None:
    return _STOPS.get(reason)


def failure_of_error(code: object, message: str, data: object) -> AgentFailure:
    said = f"{message} {json.dumps(data, ensure_ascii=False)}" if data else message
    if isinstance(code, int) and code in _CODES:
        return AgentFailure(_CODES[code], said)
    for kind, words in _WORDS.items():
        if re.search(words, said, re.IGNORECASE):
            return AgentFailure(kind, said)
    status = _STATUS.search(said)
    # Nothing says that the status was the model's, and other things too can be missing.
    return AgentFailure(
        kind_of_status(int(status[1]) if status and status[1] != "404" else None), said
    )
