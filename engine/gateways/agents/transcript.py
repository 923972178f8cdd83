"""What happens in an agent run, in the same terms whichever provider it is.

Text is safe to store but may hold control codes, which whoever shows it must escape.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class AgentText:
    text: str


@dataclass(frozen=True)
class Thinking:
    text: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    summary: str  # One line: the command, or the file.
    input: str  # All of it, laid out for reading.


@dataclass(frozen=True)
class ToolResult:
    id: str  # That of the call.
    output: str
    is_error: bool


@dataclass(frozen=True)
class Notice:
    """Something the CLI said, rather than the agent."""

    kind: Literal["info", "retry", "refusal", "warning"]
    text: str


@dataclass(frozen=True)
class Receipt:
    """The agent has taken up what was sent with this id: a message, or else its prompt."""

    id: str


@dataclass(frozen=True)
class RunEnded:
    ok: bool
    text: str = ""  # Why not.


TranscriptEvent: TypeAlias = (
    AgentText | Thinking | ToolCall | ToolResult | Notice | Receipt | RunEnded
)
