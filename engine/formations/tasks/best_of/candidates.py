"""Queueing a task's candidates, and ranking them by their gates."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from engine.change.payloads import ExecutionCompleted
from engine.core.recording import record, root_envelope
from engine.formations.tasks.payloads import ExecutionRequested
from engine.work import admission, lifecycle, telling
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores import events
from stores.database import Tx
from stores.work import items, runs
from stores.work.items import LandBlocked, State, WorkItem
from stores.work.runs import Run, failures
from stores.work.source import Source

_ONLY_AWAITS_A_CHOICE = (LandBlocked.AWAITING_OWNER, LandBlocked.NO_REQUIRED_GATE)


class Standing(IntEnum):
    """The best first."""

    GREEN = auto()
    HELD = auto()
    """Its gates passed, and a guard or a hook would keep it off trunk."""
    RED = auto()
    UNCHANGED = auto()


@dataclass(frozen=True)
class Candidate:
    item: WorkItem
    run: Run
    standing: Standing
    account: str

    @property
    def number(self) -> int:
        return self.item.candidate or 0

    @property
    def work(self) -> str:
        return self.item.outcome.preservation_ref or self.run.base


def queue(tx: Tx, task_id: str, request: ExecutionRequested, conditions: Conditions) -> None:
    """They take the task's place in its lane."""
    task = lifecycle.change(tx, task_id, lambda it: it.but(best_of=len(request.best_of)))
    for number, provider in enumerate(request.best_of, start=1):
        one = request.once().but(agent_provider=provider or None, labelled_issue=None)
        ticket = Ticket(
            task.kind,
            task.objective,
            f"candidate {number} of {task.best_of} for {task.id}",
            agent=one.first_agent,
            lane=task.lane,
            run_on=task.run_on,
            candidate_of=task.id,
            candidate=number,
        )
        root = record(tx, one, root_envelope(task.project, Source.of_item(task.id)))
        queued = admission.admit(tx, root, ticket, conditions)
        items.save(tx, queued.but(moved_up_to=task.turn + number * 1e-5))
    telling.pass_on(tx, task)


def are_done(tx: Tx, task: WorkItem) -> bool:
    return not any(it.state.is_live or it.occupying for it in items.candidates_for(tx, task.id))


def in_the_running(tx: Tx, task: WorkItem) -> list[Candidate]:
    """Not work that was stopped, broke down or needs the owner: no gate can vouch for that."""
    found = []
    for item in items.candidates_for(tx, task.id):
        run = runs.find(tx, item.id)
        made = events.latest(tx, ExecutionCompleted, item.root_event_id)
        was_stopped = item.operator_action and item.operator_action.command in ("stop", "close")
        if item.state is not State.CANCELLED or was_stopped:
            continue
        if run and made and (made.success or made.futile) and (standing := _standing(item, run)):
            found.append(Candidate(item, run, standing, made.execution_output))
    return found


def _standing(item: WorkItem, run: Run) -> Standing | None:
    if not item.outcome.preservation_ref:
        return None if run.has_work or run.retries else Standing.UNCHANGED
    if failures(run.gates):
        return Standing.RED
    if item.outcome.land_blocked in _ONLY_AWAITS_A_CHOICE:
        return Standing.GREEN
    return Standing.HELD if item.outcome.land_blocked else None


def leaders(found: Sequence[Candidate]) -> list[Candidate]:
    """Those that the gates cannot tell apart."""

    def rank(it: Candidate) -> tuple[Standing, int]:
        return it.standing, sum(gate.blocks for gate in it.run.gates)

    best = min(map(rank, found), default=None)
    return [it for it in found if rank(it) == best]
