"""Work that a red trunk held up: checking each new commit of trunk, and taking the work up again.

A commit is checked once for each item, so a trunk that stays red costs one run of its gates for
each commit and no agent.
"""

from dataclasses import replace
from typing import Literal

from engine.change.blame import check_base
from engine.change.gate_file import trunk_gates
from engine.change.requests import RunRequested
from engine.change.stages.prepare import ChooseBase
from engine.change.workspace import Workspace
from engine.change.worktree.cleanup import clean_up
from engine.core import Mutator, Outcome, StepContext
from engine.core.recording import record, root_envelope
from engine.formations.formation import Formation
from engine.formations.tasks.continuation import as_it_was, queue_follow_up
from engine.work import admission
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.ledger import hooks_of
from stores import events
from stores.database import Tx
from stores.settings.document import NonBlank
from stores.text import counted
from stores.work import items, runs
from stores.work.items import ItemFilter, Kind, Section, WorkItem
from stores.work.runs import failures
from stores.work.source import Source


class TrunkCheckRequested(RunRequested):
    EVENT = "trunk_check_requested"
    TICKET = Ticket(Kind.WORKFLOW, "See whether trunk is green again", "red trunk", routine=True)

    workflow: Literal["trunk_check"] = "trunk_check"
    onto: NonBlank | None = None
    """A local branch that stands in for trunk."""

    @property
    def lands_on(self) -> str | None:
        return self.onto


def waiting(tx: Tx) -> dict[tuple[str, str | None], list[WorkItem]]:
    """By project, and by the branch that stands in for its trunk."""
    found: dict[tuple[str, str | None], list[WorkItem]] = {}
    for item in items.awaiting_green_trunk(tx):
        if run := runs.find(tx, item.id):
            found.setdefault((item.project, run.onto), []).append(item)
    return found


def trunk_is_at(tx: Tx, project: str, onto: str | None, tip: str, conditions: Conditions) -> None:
    """Queues a check if some item has not seen that commit. A check that has yet to start will."""
    behind = [it for it in waiting(tx).get((project, onto), []) if it.outcome.red_trunk != tip]
    if not behind:
        return
    for item in behind:
        items.save(tx, item.but(disposition=item.outcome.but(red_trunk=tip)))
    for queued in items.in_section(tx, Section.QUEUED, ItemFilter(project=project)):
        root = events.get(tx, queued.root_event_id)
        if root.event_type == TrunkCheckRequested.EVENT and root.payload.get("onto") == onto:
            return
    root = record(
        tx, TrunkCheckRequested(onto=onto), root_envelope(project, Source.of_item(behind[0].id))
    )
    admission.admit(tx, root, replace(TrunkCheckRequested.TICKET, lane=behind[0].lane), conditions)


class CheckTrunk(Mutator[TrunkCheckRequested]):
    name = "Check Trunk"
    needs_item = True

    async def run(self, payload: TrunkCheckRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        run, key = space.run, (step.item.project, payload.onto)
        required = [it for it in await trunk_gates(space.repository, run.base) if it.required]
        found = await check_base(space, run.base, required, "check", afresh=True)
        await clean_up(space)
        where = f"{run.target} at {run.base[:12]}"
        if fault := found.setup_fault or failures(found.results):
            return Outcome(f"{where} is still red: {fault}")

        def take_up_all(tx: Tx) -> None:
            for item in waiting(tx).get(key, []):
                request, conditions = as_it_was(tx, item), Conditions.of(step.store)
                queue_follow_up(
                    tx,
                    item,
                    request,
                    "trunk is green again",
                    conditions,
                    hooks_of(step),
                    taken_up=True,
                )

        held_up = (await step.read(waiting)).get(key, [])
        summary = f"{where} is green, so {counted(len(held_up), 'item')} can go on"
        return Outcome(summary, changes=[take_up_all])

    def simulate(self, payload: TrunkCheckRequested, step: StepContext) -> Outcome:
        return Outcome("would run trunk's gates")


RED_TRUNK = Formation(
    blocks=[ChooseBase.on(TrunkCheckRequested), CheckTrunk()],
    requests=[TrunkCheckRequested],
)
