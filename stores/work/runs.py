"""A run: the facts about one work item's pass through a worktree."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from stores.database import Tx
from stores.record import Omitted, Record, Timestamp
from stores.settings.document import Document, NonBlank
from stores.settings.registry import Project
from stores.work.change_policy import Cause, ChangePolicy
from stores.work.pull_requests import Revision

RED_GATE = "required gate failed"
"""How the reason begins when nothing but a gate stands against a change."""
TRAILER = "Foundry-Work-Item"
ATTEMPT_REFS = "refs/foundry/attempts/"
_SHOWN_AS = {Cause.AGENT: Cause.REVIEW, Cause.GUARD: Cause.REVIEW}
_TELLING = (r"^E  ", r"^[\w.]*(?:Error|Exception)\b|^assertion", r"\b(?:error|FAIL|ERROR|FATAL)")


class Lesson(Document):
    claim: NonBlank
    evidence: NonBlank
    """The file, test or command that shows it."""


class Learning(Document):
    discoveries: tuple[Lesson, ...] = ()
    broken_assumptions: tuple[Lesson, ...] = ()
    remaining_work: tuple[Lesson, ...] = ()


class Failure(Record):
    """A failing test or an error, as a gate's output gave it."""

    test: str | None = None
    file: str | None = None
    detail: Annotated[str, Omitted] = ""

    @property
    def title(self) -> str:
        if self.test and self.file and self.test != self.file:
            return f"{self.test} ({self.file})"
        return self.test or ""

    @property
    def gist(self) -> str:
        """The line of its detail that is likeliest to say what went wrong."""
        lines = [line.strip() for line in self.detail.split("\n") if line.strip()]
        telling = (line for sign in _TELLING for line in lines if re.search(sign, line))
        return next(telling, lines[0] if lines else "").removeprefix("E  ").strip()


class RedBase(Record):
    """A gate's failure on the commit that a change sits on."""

    branch: str
    commit: str
    report: str


class GateResult(Record):
    name: str
    command: str
    passed: bool
    required: bool
    output: str
    exit_code: int
    duration_ms: int | None = None
    fix_applied: Annotated[bool, Omitted] = False
    logs: Annotated[tuple[str, ...], Omitted] = ()
    failures: tuple[Failure, ...] | None = None
    """From the whole of its output. Absent if it passed, or if the first release ran it."""
    failures_left_out: Annotated[int, Omitted] = 0
    lost: Annotated[bool, Omitted] = False
    """Its process vanished, so it gave no answer."""
    flaky: Annotated[bool, Omitted] = False
    """It both failed and passed on this tree. The output is that of the failure."""
    red_on_base: RedBase | None = None
    environment_fault: str | None = None

    @property
    def blocks(self) -> bool:
        return self.required and not self.passed


def failures(results: Iterable[GateResult]) -> str:
    """The names of the required gates that failed, or an empty string."""
    return ", ".join(result.name for result in results if result.blocks)


class FailedGate(Record):
    """What is remembered of a red gate once a later attempt has replaced its result."""

    name: str
    command: str
    tests: Annotated[tuple[str, ...], Omitted] = ()
    files: Annotated[tuple[str, ...], Omitted] = ()

    @classmethod
    def of(cls, gate: GateResult) -> "FailedGate":
        found = gate.failures or ()
        tests = tuple(it.test for it in found if it.test)
        files = tuple(dict.fromkeys(it.file for it in found if it.file))
        return cls(name=gate.name, command=gate.command, tests=tests, files=files)


class Repair(Record):
    """One sending back. The attempt that it starts has the next number."""

    cause: Cause
    summary: str
    """What was wrong with the attempt before."""
    at: Timestamp
    failed: Annotated[tuple[FailedGate, ...], Omitted] = ()


class Attempt(Record):
    number: int
    cause: str
    """`first`, or the cause of the repair."""
    summary: str | None = None
    commit: str | None = None
    """Its work, once that is saved. A ref keeps it until the item is final."""


class OpenConflict(Record):
    """The work did not apply to a newer trunk, and an agent has yet to resolve that."""

    paths: tuple[str, ...]
    said: str
    """By git."""
    arrivals: tuple[str, ...]
    blocked: str
    """The `land_blocked` of the item, if it stays unresolved."""
    base: str
    work: str
    """The commit on `base` that conflicted."""
    onto: str
    marked: str
    """A commit on `onto` that holds the conflict markers."""
    markers_left: Annotated[tuple[str, ...], Omitted] = ()
    """The files in which the last attempt left some."""


class Run(Record):
    item_id: str
    project: Project
    """As it was registered when the run began."""
    policy: ChangePolicy | None = None
    """Absent from a run that the first release began."""
    onto: str | None = None
    """A local branch that stands in for trunk, for the owner to review. Nothing is pushed."""
    base: str
    """The trunk commit that the work is a change to."""
    base_is_fresh: bool = True
    """False when origin could not be reached, so the base may have been behind."""
    branch: str
    worktree: Path
    provider: str | None = None
    continues: str | None = None
    """The ref of the preserved work that it takes up."""
    title: str | None = None
    """The commit's subject if the agent proposes none. Unset, it is the item's objective."""
    plan: str | None = None
    """What the agent was asked to do."""
    retries: int = 0
    repairs: Annotated[tuple[Repair, ...], Omitted] = ()
    """The first release counted its `retries`, and did not list them."""
    attempt_commits: Annotated[dict[int, str], Omitted] = {}  # noqa: RUF012
    start: str | None = None
    """The commit the worktree began on: the base, plus any work it continues."""
    conflict: OpenConflict | None = None
    revision: Revision | None = None
    """The work is a pull request already, and is being changed for what was found there."""
    rebased: bool = False
    """The work it continues was behind trunk."""
    provided: tuple[str, ...] = ()
    """Paths that `copy` and the setup command put in the worktree. They never land."""
    commit: str | None = None
    """The commit that holds the work, once it is saved."""
    unsaved: tuple[str, ...] = ()
    """Nested repositories with changes that no commit here can hold."""
    commit_refusal: str | None = None
    """What a hook or the signing program said, if it refused the landing commit."""
    evidence: Path | None = None
    proof: Path | None = None
    learning: Learning | None = None
    gates: tuple[GateResult, ...] = ()
    review: str | None = None

    @property
    def target(self) -> str:
        """The branch that it lands on."""
        return self.onto or self.project.branch

    @property
    def target_in_words(self) -> str:
        return self.onto or "trunk"

    @property
    def attempts(self) -> int:
        return self.retries + 1

    @property
    def free_attempts(self) -> int:
        """Those that the owner asked for, which use no allowance."""
        return sum(it.cause is Cause.OWNER for it in self.repairs)

    @property
    def repairs_used(self) -> int:
        return self.retries - self.free_attempts

    @property
    def cause(self) -> Cause | None:
        """Of the current attempt, if it is not the first."""
        return self.repairs[-1].cause if self.repairs else None

    @property
    def repair_in_words(self) -> str:
        """Such as `repair 1 of 2`, or `attempt 2` if it uses no allowance. Empty for the first."""
        if not self.retries:
            return ""
        uncounted = self.policy.uncounted if self.policy else 0
        if self.cause is Cause.OWNER or (used := self.repairs_used - uncounted) <= 0:
            return f"attempt {self.attempts}"
        allowed = self.policy.allowance(self.cause) - uncounted if self.policy and self.cause else 0
        return f"repair {used}" + f" of {allowed}" * (allowed >= used)

    @property
    def history(self) -> list[Attempt]:
        """To a script, whatever fails before the gates has failed review."""
        unlisted = [(Cause.GATES, None)] * (self.retries - len(self.repairs))
        listed = [(_SHOWN_AS.get(it.cause, it.cause), it.summary) for it in self.repairs]
        return [
            Attempt(number=n, cause=cause, summary=summary, commit=self.attempt_commits.get(n))
            for n, (cause, summary) in enumerate([("first", None), *unlisted, *listed], start=1)
        ]

    def repair_after(self, attempt: int) -> Repair | None:
        """What sent that attempt back."""
        return dict(enumerate(self.repairs, self.attempts - len(self.repairs))).get(attempt)

    @property
    def without_markers(self) -> "Run":
        """While a conflict is open, the work to preserve is what conflicted."""
        if self.conflict is None:
            return self
        work = self.conflict.work
        return self.but(base=self.conflict.base, start=work, commit=work, conflict=None)

    @property
    def failed_gates(self) -> tuple[FailedGate, ...]:
        return tuple(FailedGate.of(gate) for gate in self.gates if gate.blocks)

    @property
    def red_base(self) -> RedBase | None:
        return next((gate.red_on_base for gate in self.gates if gate.red_on_base), None)

    @property
    def was_checked(self) -> bool:
        return bool(self.gates or self.review)

    @property
    def has_work(self) -> bool:
        return self.commit not in (None, self.base)


def save(tx: Tx, run: Run) -> None:
    tx.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (run.item_id, run.to_text()))


def remove(tx: Tx, item_id: str) -> None:
    tx.execute("DELETE FROM runs WHERE item_id = ?", (item_id,))


def find(tx: Tx, item_id: str) -> Run | None:
    row = tx.execute("SELECT body FROM runs WHERE item_id = ?", (item_id,)).fetchone()
    return None if row is None else Run.model_validate_json(row[0])
