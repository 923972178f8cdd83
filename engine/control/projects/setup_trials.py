"""One run of the gates for setup: waiting for it, and how it went."""

from dataclasses import dataclass, replace
from functools import partial

from engine.control.projects.setup_dialogue import Dialogue
from engine.control.work import item_controls
from engine.formations.checks.gate_proposal.formation import (
    GateProposalCompleted,
    GateProposalRequested,
)
from stores import events
from stores.database import Tx
from stores.errors import FoundryError
from stores.settings.gates import Gate
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items, pauses, runs
from stores.work.items import Lane, Section, WorkItem
from stores.work.runs import GateResult


class NotReady(FoundryError):
    def __init__(self, detail: str, fix: str | None = None) -> None:
        super().__init__(detail)
        self.fix = fix


@dataclass(frozen=True)
class Trial:
    item: WorkItem
    base: str | None
    done: GateProposalCompleted | None
    confined: bool | None = None
    """None if it went by the project's setting."""
    sandbox_settings: str = ""

    @property
    def red(self) -> set[str]:
        return {it.name for it in self.failed if it.required}

    @property
    def failed(self) -> list[GateResult]:
        return [it for it in self.done.results if not it.passed] if self.done else []

    def speaks_for(self, project: Project) -> bool:
        """With the sandbox on, only a trial in that very sandbox does."""
        return project.sandbox_settings in ("", self.sandbox_settings)

    def passes(self, owners: tuple[Gate, ...]) -> bool:
        """All of the owner's required gates must. Of proposed ones, any will do."""
        green = {gate.command for gate in self.done.gates if gate.required} if self.done else set()
        return bool(green) and all(gate.command in green for gate in owners if gate.required)


async def obstacle(store: Store, dialogue: Dialogue) -> NotReady | None:
    if not dialogue.has_engine:
        return NotReady("not tried, because no engine is running and --offline starts none")
    if Lane.INTERACTIVE in await store.db.read(pauses.paused):
        return NotReady("not tried, because work is paused", "Run `foundry pacing resume`.")
    return None


async def outcome_of(
    store: Store, dialogue: Dialogue, item: WorkItem, where: str = "in a fresh worktree"
) -> Trial:
    await dialogue.wait_for(item, where)
    trial = await store.db.read(partial(_trial_of, item_id=item.id))
    if trial.item.state.is_live:
        raise NotReady(f"their trial, {item.id}, is waiting: {trial.item.reason}")
    if trial.item.state.section is Section.OPEN:  # Or it would stay under Needs you.
        await item_controls.close(store, [item.id], f"setup: {trial.item.reason}")
    return trial


def last_trial(tx: Tx, project: str) -> Trial | None:
    root = events.last_about(tx, project, GateProposalRequested.EVENT, unless="unregistered")
    item = items.with_root(tx, root.id) if root else None
    return _trial_of(tx, item.id) if item else None


def _trial_of(tx: Tx, item_id: str) -> Trial:
    run, done = runs.find(tx, item_id), events.payloads_of(tx, GateProposalCompleted, item_id)
    trial = Trial(items.get(tx, item_id), None, done[-1] if done else None)
    if run is None:
        return trial
    confined = run.policy.confined if run.policy else None
    project = run.project if confined is None else run.project.but(gate_sandbox=confined)
    return replace(
        trial, base=run.base, confined=confined, sandbox_settings=project.sandbox_settings
    )
