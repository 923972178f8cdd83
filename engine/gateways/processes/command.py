"""What to run, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from engine.gateways.processes.passage import Passage
from stores.formats import limits
from stores.record import Json, Record


class OutputLimit(Record):
    """How many bytes of a stream's beginning and of its end are kept."""

    head: int
    tail: int
    fatal: bool = False
    """Whether a command that prints more is ended."""


LOG = OutputLimit(head=limits.LOG // 2, tail=limits.LOG // 2)
REPORT = OutputLimit(head=limits.BULK, tail=limits.LOG // 2)
"""Output that is parsed. Whatever has been cut is also too large for its reader."""
TRANSCRIPT = OutputLimit(head=limits.TRANSCRIPT - limits.LINE, tail=limits.LINE, fatal=True)
"""An agent may have no deadline, and one that prints without end is never idle."""


@dataclass(frozen=True, kw_only=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    """Complete, and never written to disk. With a `passage`, only what Foundry adds."""
    timeout: float
    idle_timeout: float | None = None
    last_words: Sequence[Json] = ()
    """A silent command whose last line of JSON contains one of these has finished."""
    receipt: Json | None = None
    """Its stdin stays open for messages. It acknowledges each with a line of JSON that contains
    this and the message's id, and its stdin ends at `last_words` that leave none unacknowledged."""
    stdin: Path | None = None
    stdout: Path | None = None
    stderr: Path | None = None
    stdout_limit: OutputLimit = REPORT
    afterwards: Sequence[str] = ()
    """A command that ends what is no descendant of this one, unless this one exits by itself."""
    passage: Passage | None = None


class Spec(Record):
    """A command as the wrapper reads it."""

    argv: tuple[str, ...]
    cwd: Path
    files: tuple[Path, Path, Path]
    timeout: float
    idle_timeout: float | None
    last_words: tuple[Json, ...]
    receipt: Json | None = None
    afterwards: tuple[str, ...] = ()
    marker: str
    limits: tuple[OutputLimit, OutputLimit] | None = None
    """Of stdout and stderr. A spec that an earlier version wrote has none."""


class ExitReason(StrEnum):
    EXITED = "exited"
    LINGERED = "lingered"
    TIMED_OUT = "timed_out"
    IDLE = "idle"
    FLOODED = "flooded"
    STOPPED = "stopped"
    LOST = "lost"


class Exit(Record):
    ending: ExitReason
    code: int | None = None
    seconds: float = 0
    crash: str | None = None
    """The wrapper's own error, if that is how the command was lost."""
    refusal: str | None = None
    """Why a pool could not run it. Trying again would not help."""
    directory: Path | None = None
    """Where it ran, on a worker."""


@dataclass(frozen=True)
class Finished:
    spec: Spec
    exit: Exit

    @property
    def stdout(self) -> Path:
        return self.spec.files[1]

    @property
    def stderr(self) -> Path:
        return self.spec.files[2]

    @property
    def directory(self) -> Path:
        """As its output spells it."""
        return self.exit.directory or self.spec.cwd

    @property
    def ok(self) -> bool:
        return self.exit.code == 0

    @property
    def how_it_ended(self) -> str:
        match self.exit.ending:
            case ExitReason.TIMED_OUT:
                return f"timed out after {self.spec.timeout:g} s"
            case ExitReason.IDLE:
                return f"was ended after {self.spec.idle_timeout or 0:g} s of silence"
            case ExitReason.FLOODED:
                most = limits.in_words(limits.TRANSCRIPT)
                return f"was ended for printing more than {most}, or than the disk had room for"
            case ExitReason.STOPPED:
                return "was stopped"
            case ExitReason.LOST if self.exit.crash:
                return f"failed because Foundry's process wrapper crashed: {self.exit.crash}"
            case ExitReason.LOST:
                return "was lost twice (killed from outside, or the host went down)"
        code = self.exit.code or 0
        return f"was killed by signal {-code}" if code < 0 else f"exited {code}"
