"""Asking for another go at a task, with what was learned from the last."""

from engine.agents.messages import in_words
from engine.agents.prompt import load_prompt
from engine.change.attempts import left_unmended
from engine.change.payloads import TaskReviewed
from engine.change.pipeline import Feedback
from engine.change.requests import Assignment
from engine.change.verdict import Tag
from engine.core.recording import record, root_envelope
from engine.formations.missions.initiative_state import snapshots
from engine.formations.missions.initiative_state.membership import briefing
from engine.formations.tasks.payloads import ExecutionRequested, request_of
from engine.work import admission, lifecycle
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHooks
from engine.work.transitions import ruling
from stores import events
from stores.database import Tx
from stores.work import comments, items, messages, runs
from stores.work.change_policy import Approval, Cause, ChangePolicy
from stores.work.items import State, WorkItem
from stores.work.runs import Repair, Run
from stores.work.source import Source

_MEND = load_prompt(__file__, "mend.md")
_ACCEPTED = (
    "The owner has accepted this work as it stood, with anything that a review had found in it."
    " All that is asked now is that it fits today's trunk, and still does what it did."
)


def continuation(tx: Tx, item: WorkItem, note: str, agent: str | None = None) -> ExecutionRequested:
    asked = last_agent_request(tx, item)
    if told := asked.initiative:
        snapshot = snapshots.read(tx, told.name)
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
    work = _work_so_far(tx, item)
    return asked.but(
        base_ref=work,
        feedback=_what_was_wrong(tx, item) if work else None,
        agent_provider=agent or asked.agent_provider,
        earlier_outcome=None if says_nothing_of_the_work else item.reason,
        guidance=(*asked.guidance, *filter(None, [_about_hand_edits(item), note])),
    )


def queue_follow_up(
    tx: Tx,
    item: WorkItem,
    request: ExecutionRequested,
    origin: str,
    conditions: Conditions,
    hooks: WorkHooks = (),
    *,
    note: str | None = None,
    taken_up: bool = False,
) -> None:
    """One that the engine has decided on. The owner's go through a control."""
    ticket = Ticket(
        item.kind,
        item.objective,
        origin,
        agent=request.first_agent,
        resumes=item.id,
        note=note,
        taken_up=taken_up,
        lane=item.lane,
    )
    root = record(tx, request, root_envelope(item.project, Source.of_item(item.id)))
    linked = admission.admit(tx, root, ticket, conditions, hooks)
    lifecycle.change(tx, item.id, lambda it: it.but(followed_by=linked.id))


def as_directed(tx: Tx, item: WorkItem) -> ExecutionRequested:
    """What its agent was asked for, with the owner's messages to it among the guidance."""
    asked = last_agent_request(tx, item)
    return asked.but(guidance=(*asked.guidance, *map(in_words, messages.binding(tx, item.id))))


def _about_hand_edits(item: WorkItem) -> str | None:
    files = ", ".join(item.outcome.edited_by_hand)
    return f"The owner has changed {files} by hand. Keep what they did." if files else None


def gone_back(
    tx: Tx, item: WorkItem, note: str, agent: str | None, work: str, repair: Repair | None
) -> ExecutionRequested:
    """From the work of an earlier attempt, and with whatever fault sent that one back."""
    unedited = item.but(disposition=item.outcome.but(edited_by_hand=()))
    is_a_fault = repair and repair.cause in (Cause.GATES, Cause.HOOK, Cause.REVIEW)
    feedback = Feedback(repair.cause, repair.summary) if repair and is_a_fault else None
    asked = continuation(tx, unedited, note, agent)
    return asked.but(base_ref=work, feedback=feedback, earlier_outcome=None)


def as_accepted(tx: Tx, item: WorkItem) -> Assignment:
    """For work that its owner is landing, in case it goes back to an agent first."""
    asked = last_agent_request(tx, item)
    fields = {name: getattr(asked, name) for name in Assignment.model_fields}
    return Assignment(**fields).but(guidance=(*asked.guidance, _ACCEPTED), feedback=None)


def as_it_was(tx: Tx, item: WorkItem) -> ExecutionRequested:
    """For work that only a red trunk held up. It waits for its owner if it would have then."""
    _, policy = _checked_run(tx, item)
    asked = continuation(tx, item, note="")
    if policy.approval is Approval.GIVEN:
        asked = asked.but(guidance=(*asked.guidance, _ACCEPTED))
    return asked.but(no_land=policy.approval is Approval.NEEDED, earlier_outcome=None)


def to_mend_trunk(tx: Tx, item: WorkItem, agent: str | None) -> ExecutionRequested:
    run, policy = _checked_run(tx, item)
    gates = [gate for gate in run.gates if gate.red_on_base]
    prompt = _MEND.render(gates=gates, branch=run.target)
    return ExecutionRequested(
        prompt=prompt.strip(),
        agent_provider=agent,
        onto=run.onto,
        repairs=policy.repairs,
        mends_trunk=True,
    )


def _checked_run(tx: Tx, item: WorkItem) -> tuple[Run, ChangePolicy]:
    run = runs.find(tx, item.id)
    assert run is not None, "its gates have run"
    assert run.policy is not None, "only a policy can allow repairs"
    return run, run.policy


def _work_so_far(tx: Tx, item: WorkItem) -> str | None:
    if item.outcome.preservation_ref:
        return item.outcome.preservation_ref
    request = request_of(tx, item)  # It never got as far as adding to what it was given.
    return request.starts_from if request else None


def _what_was_wrong(tx: Tx, item: WorkItem) -> Feedback | None:
    """Looks back past an item that ended before anything was checked."""
    run = runs.find(tx, item.id)
    if run is None or not run.was_checked:
        return _what_was_wrong(tx, items.get(tx, item.resumes)) if item.resumes else None
    reviewed = events.latest(tx, TaskReviewed, item.root_event_id)
    found_fault = reviewed and reviewed.verdict in (Tag.DEFECT, Tag.REMAINDER)
    return left_unmended(run, reviewed if found_fault else None)


def last_agent_request(tx: Tx, item: WorkItem) -> ExecutionRequested:
    """Looks back past a `land`, so that the provider and the owner's answers are not lost."""
    request = request_of(tx, item)
    if isinstance(request, ExecutionRequested):
        heard = "" if comments.ended_unchecked(tx, item.id) else request.comments
        earlier = (*request.earlier_comments, *filter(None, [heard]))
        request = request.once().but(comments="", earlier_comments=earlier)
        return request.but(campaign=None, campaign_cycle=None, operator_origin=None)
    if request is None and (run := runs.find(tx, item.id)) and run.plan:
        objective = "\n\n".join(filter(None, [run.title, run.plan]))
        return ExecutionRequested(prompt=objective, agent_provider=item.agent or None)
    if item.resumes:
        return last_agent_request(tx, items.get(tx, item.resumes))
    return ExecutionRequested(prompt=item.objective, onto=request.onto if request else None)
