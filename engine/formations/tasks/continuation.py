"""Asking for another go at a task, with what was learned from the last."""

from engine.change.landing.outcomes import LandBlocked
from engine.formations.missions.initiative_state import snapshot as standings
from engine.formations.missions.initiative_state.membership import briefing
from engine.formations.tasks.payloads import ExecutionRequested, request_of
from engine.work.transitions import ruling
from stores.database import Tx
from stores.work import items, runs
from stores.work.items import State, WorkItem


def continuation(tx: Tx, item: WorkItem, note: str, agent: str | None = None) -> ExecutionRequested:
    asked = _last_agent_request(tx, item)
    if told := asked.initiative:
        snapshot = standings.read(tx, told.name)
        since = (
            ruling(it.question, it.decision)
            for it in snapshot.initiative.decisions_for(told.member)
        )
        guidance = tuple(dict.fromkeys((*asked.guidance, *since)))
        asked = asked.but(initiative=briefing(snapshot, told.member), guidance=guidance)
    says_nothing_of_the_work = item.stranded or item.state in (
        State.CANCELLED,
        State.NEEDS_DECISION,
    )
    return asked.but(
        base_ref=_work_so_far(tx, item),
        agent_provider=agent or asked.agent_provider,
        earlier_outcome=None if says_nothing_of_the_work else item.reason,
        guidance=(*asked.guidance, *filter(None, [note])),
    )


def _work_so_far(tx: Tx, item: WorkItem) -> str | None:
    if (
        item.outcome.preservation_ref
        or item.outcome.land_blocked == LandBlocked.CONTINUATION_CONFLICT
    ):
        return item.outcome.preservation_ref
    request = request_of(tx, item)  # It never got as far as adding to what it was given.
    return request.starts_from if request else None


def _last_agent_request(tx: Tx, item: WorkItem) -> ExecutionRequested:
    """Looks back past a `land`, so that the provider and the owner's answers are not lost."""
    request = request_of(tx, item)
    if isinstance(request, ExecutionRequested):
        return request.but(campaign=None, campaign_cycle=None, operator_origin=None)
    if request is None and (run := runs.find(tx, item.id)) and run.plan:
        objective = "\n\n".join(filter(None, [run.title, run.plan]))
        return ExecutionRequested(prompt=objective, agent_provider=item.agent or None)
    if item.resumes:
        return _last_agent_request(tx, items.get(tx, item.resumes))
    return ExecutionRequested(prompt=item.objective, onto=request.onto if request else None)
