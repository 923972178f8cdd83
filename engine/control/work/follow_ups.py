"""Controls that queue a linked item: resume, decide, land and revert.

The original stays as it is until its follow-up lands. Given several ids, all are queued or none.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from engine.change.requests import RunRequested
from engine.change.workspace import repository_of
from engine.change.worktree import unpreserved
from engine.change.worktree.replay import find_preserved
from engine.change.worktree.saving import archive_for
from engine.control.owner import (
    given_text,
    operator,
    operator_origin,
    require_owner,
    require_small,
    required_text,
)
from engine.control.work import actions, by_hand, pull_requests
from engine.control.work.actions import Action
from engine.control.work.diffs import commit_of_attempt
from engine.control.work.messages import answer_agents
from engine.control.work.queue import row_of
from engine.control.work.submission import (
    AT_ONCE,
    Scheduling,
    enqueue,
    envelope_for,
    origin_of,
    require_agent,
    require_pool,
    require_workable,
)
from engine.core.recording import Place
from engine.formations.missions.campaigns import ledger as campaign_ledger
from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.formations.tasks.continuation import continuation, gone_back
from engine.formations.tasks.payloads import (
    ExecutionRequested,
    LandingRequested,
    RevertRequested,
    aimed_as,
    request_of,
)
from engine.formations.workflows.continuation import (
    AS_IT_WAS,
    Revision,
    is_under_way,
    resume_request,
)
from engine.formations.workflows.payloads import WorkflowRequested
from engine.gateways.git import Repository, Worktree
from engine.work import lifecycle, transitions
from engine.work.admission import Ticket
from stores import events
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.missions import campaigns
from stores.missions.campaigns import CampaignStatus
from stores.store import Store
from stores.text import one_line
from stores.work import comments, items, runs
from stores.work.items import Kind, WorkItem
from stores.work.pull_requests import OwnersOrder
from stores.work.runs import Repair
from stores.work.source import Source


@dataclass(frozen=True)
class _FollowUp:
    action: Action
    request: Callable[[Tx, WorkItem], RunRequested]
    origin: str | None
    scheduling: Scheduling = AT_ONCE
    note: str = ""
    order: OwnersOrder | None = None
    """What it comes to for an item that waits on its pull request, if it can come to anything."""
    command: str | None = None
    """If it is not the `queue` command of its action."""


async def resume(
    store: Store,
    ids: Sequence[str],
    *,
    note: str | None = None,
    agent: str | None = None,
    origin: str | None = None,
    scheduling: Scheduling = AT_ONCE,
    revision: Revision = AS_IT_WAS,
    attempt: int | None = None,
) -> list[WorkItem]:
    """`revision` concerns only an item that is part of the way through a workflow.

    With `attempt`, it goes back to the work of that one.
    """
    from engine.formations.catalog import (
        is_work_root,  # Slow to import.
        work_root_payload,  # Slow to import.
    )

    said = given_text(note or "", "The note").strip()
    require_small(revision.vars, "The text of the variables")

    def request(tx: Tx, item: WorkItem) -> RunRequested:
        if earlier := _earlier_work(tx, item, attempt):
            return gone_back(tx, item, said, agent, *earlier)
        if is_under_way(tx, item):
            return resume_request(tx, item, revision, note=said, agent=agent)
        if request_of(tx, item) is None and item.outcome.preservation_ref is None:
            root = events.get(tx, item.root_event_id)
            if not is_work_root(root.event_type):
                raise Refused(f"{item.id} was imported without its request. Ask for it afresh.")
            return work_root_payload(root)
        return continuation(tx, item, said, agent)

    is_plain = attempt is None and scheduling == AT_ONCE
    order = OwnersOrder(note=said, agent=agent) if is_plain else None
    follow_up = _FollowUp(Action.RESUME, request, origin, scheduling, said, order)
    return await _queue(store, ids, follow_up)


async def rewind(
    store: Store, item_id: str, request: WorkflowRequested, origin: str | None = None
) -> WorkItem:
    """`rewinding` makes the request."""
    note = (request.resumes and request.resumes.note) or ""
    follow_up = _FollowUp(
        Action.RESUME, lambda *_: request, origin, note=note, command="workflow rewind"
    )
    [linked] = await _queue(store, [item_id], follow_up)
    return linked


async def decide(
    store: Store, ids: Sequence[str], decision: str, *, origin: str | None = None
) -> list[WorkItem]:
    """A decision that is the number of an offered option stands for that option.

    An agent that asked while it worked gets a message, and then the item itself is returned.
    """
    answer = required_text(decision, "A decision")
    if answered := await answer_agents(store, ids, answer):
        return answered

    def request(tx: Tx, item: WorkItem) -> RunRequested:
        if is_under_way(tx, item):
            return resume_request(tx, item, answer=answer)
        chosen = transitions.answer_from(answer, item.outcome.options)
        return continuation(tx, item, transitions.ruling(item.reason, chosen))

    return await _queue(store, ids, _FollowUp(Action.DECIDE, request, origin, note=answer))


async def land(
    store: Store, ids: Sequence[str], *, origin: str | None = None, attempt: int | None = None
) -> list[WorkItem]:
    def request(tx: Tx, item: WorkItem) -> RunRequested:
        earlier = _earlier_work(tx, item, attempt)
        ref = earlier.commit if earlier else str(item.outcome.preservation_ref)
        return aimed_as(tx, item, LandingRequested(objective=item.objective, base_ref=ref))

    order = OwnersOrder(lands=True) if attempt is None else None
    return await _queue(store, ids, _FollowUp(Action.LAND, request, origin, order=order))


async def revert(
    store: Store, ids: Sequence[str], reason: str, *, origin: str | None = None
) -> list[WorkItem]:
    why = required_text(reason, "A reason")

    def request(tx: Tx, item: WorkItem) -> RunRequested:
        *earlier, commit = item.outcome.landings
        reverts = "\n".join(f"This reverts commit {each}." for each in item.outcome.landings)
        objective = f'Revert "{one_line(item.objective, 62)}"\n\n{why}\n\n{reverts}'
        undo = RevertRequested(objective=objective, commit=commit, earlier_commits=tuple(earlier))
        return aimed_as(tx, item, undo)

    return await _queue(store, ids, _FollowUp(Action.REVERT, request, origin, note=why))


async def _queue(store: Store, ids: Sequence[str], follow_up: _FollowUp) -> list[WorkItem]:
    def plan(tx: Tx) -> list[tuple[WorkItem, RunRequested | OwnersOrder]]:
        named = [items.get(tx, id_) for id_ in ids]
        if follow_up.action is Action.REVERT:
            named = [items.get(tx, item.outcome.landed_by or item.id) for item in named]
        originals = {item.id: item for item in named}.values()
        for item in originals:
            actions.require(follow_up.action, row_of(tx, item))
        return [
            (item, _order(item, follow_up) if item.attention else follow_up.request(tx, item))
            for item in originals
        ]

    def submit(tx: Tx, item: WorkItem, request: RunRequested | OwnersOrder) -> WorkItem:
        if isinstance(request, OwnersOrder):
            return pull_requests.revise(tx, item, request, operator_origin(follow_up.origin))
        return _submit(tx, store, item, request, follow_up)

    await require_owner(store)
    if follow_up.action in (Action.RESUME, Action.LAND):
        for id_ in ids:
            await _preserve_what_was_left(store, id_)
    for id_ in ids if follow_up.action is not Action.REVERT else ():
        await by_hand.join(store, await store.db.read(partial(items.get, typed_id=id_)))
    for item, request in await store.db.read(plan):
        if isinstance(request, OwnersOrder):
            pull_requests.check(store, item, request)
        elif not item.routine:
            await _check(store, item, request, follow_up.scheduling.run_on or item.run_on)
    # Planned again in the transaction, so that two owners at once cannot both follow it up.
    return await store.db.transaction(
        lambda tx: [submit(tx, item, request) for item, request in plan(tx)]
    )


def _order(item: WorkItem, follow_up: _FollowUp) -> OwnersOrder:
    if follow_up.order is None:
        raise Refused(
            f"{item.id} goes on in its pull request, so it takes no --attempt, --after or"
            " --not-before."
        )
    return follow_up.order


class _EarlierWork(NamedTuple):
    commit: str
    sent_back: Repair | None


def _earlier_work(tx: Tx, item: WorkItem, attempt: int | None) -> _EarlierWork | None:
    """None for the last attempt, which is the item's own work."""
    if attempt is None:
        return None
    run = runs.find(tx, item.id)
    commit = commit_of_attempt(item, run, attempt)
    if run is None or commit is None or attempt == run.attempts:
        return None
    return _EarlierWork(commit, run.repair_after(attempt))


async def _preserve_what_was_left(store: Store, item_id: str) -> None:
    item = await store.db.read(lambda tx: items.get(tx, item_id))
    found = await store.db.read(partial(runs.find, item_id=item.id))
    if found is None or not item.is_unpreserved:
        return
    try:
        repository = await repository_of(store, found)
    except InvalidInput as error:
        raise Refused(f"{error} {unpreserved.advice(found, repository_is_gone=True)}") from None
    run = await unpreserved.preserve(
        repository, found, item.objective, archive_for(store.home, item)
    )
    kept = item.outcome.but(
        preservation_ref=run.branch if run.has_work else None, worktree_removed=not run.unsaved
    )

    def record(tx: Tx) -> bool:
        if not items.get(tx, item.id).is_unpreserved:
            return False  # Another command got there first.
        runs.save(tx, run)
        lifecycle.change(tx, item.id, lambda it: it.but(disposition=kept))
        return True

    if await store.db.transaction(record) and not run.unsaved:
        await Worktree(repository, run.worktree).remove()


async def _check(store: Store, item: WorkItem, request: RunRequested, run_on: str | None) -> None:
    project = request.unregistered or store.registry.read().get(item.project)
    require_pool(store, project, run_on)
    if request.first_agent is not None:
        require_agent(store, project, request.first_agent, run_on)
    await require_workable(store, project)
    repository = await Repository.of(store.home, project)
    if request.lands_on and await repository.branch_tip(request.lands_on) is None:
        raise Refused(
            f"{item.id} belongs on {request.lands_on}, which is gone."
            " Restore that branch, or set the unit's status to open and run its bucket again."
        )
    if (ref := request.starts_from) and await find_preserved(repository, ref, fetch=True) is None:
        run = await store.db.read(partial(runs.find, item_id=item.id))
        commit = run and run.has_work and await repository.resolve(str(run.commit))
        advice = f"`git branch {ref} {commit}` brings it back" if commit else "Submit it afresh"
        raise Refused(f"The work of {item.id} was on {ref}, which is gone. {advice}.")
    if isinstance(request, WorkflowRequested):
        from engine.control.work.workflows import check_start  # Slow to import.

        await check_start(store, project, request)


def _submit(
    tx: Tx, store: Store, item: WorkItem, request: RunRequested, follow_up: _FollowUp
) -> WorkItem:
    was_no_task = request_of(tx, item) is None
    ticket = Ticket(
        request.kind_after(item.kind),
        request.prompt
        if was_no_task and isinstance(request, ExecutionRequested)
        else request.goal or item.objective,
        origin_of(follow_up.command or f"queue {follow_up.action}", follow_up.origin),
        agent=request.first_agent,
        resumes=item.id,
        note=_in_words(follow_up, item) or None,
        operator_action=transitions.action_on(
            item, follow_up.action, operator_origin(follow_up.origin)
        ),
    )
    if item.routine:
        ticket = replace(ticket, routine=True, reserved_projects=item.reserved_projects)
    if isinstance(request, RevertRequested):
        ticket = replace(ticket, objective=request.objective, resumes=None, reverts=item.id)
        _pause_its_campaign(tx, item)
    source = Source.of_item(item.id)
    pending = comments.pending(tx, item.id)
    commented = request.with_comments(comments.in_words(pending)) if pending else None
    linked = enqueue(
        tx, store, item.project, commented or request, ticket, follow_up.scheduling, source
    )
    if request.goal and linked.objective != item.objective:
        linked = transitions.reword(items.get(tx, linked.id), linked.objective)
        items.save(tx, linked)
    if commented:  # A workflow hands its notes on by itself.
        comments.mark_sent(tx, pending, None if linked.kind is Kind.WORKFLOW else linked.id)
    lifecycle.change(tx, item.id, lambda it: it.but(followed_by=linked.id))
    return linked


def _in_words(follow_up: _FollowUp, item: WorkItem) -> str:
    """An answer given by its number is kept as the option that it picked."""
    options = item.outcome.options if follow_up.action is Action.DECIDE else ()
    return dict(zip(map(str, count(1)), options, strict=False)).get(follow_up.note, follow_up.note)


def _pause_its_campaign(tx: Tx, reverted: WorkItem) -> None:
    """Or its next planning run would find the work missing, and do it again."""
    while reverted.resumes and not reverted.campaign:  # The owner may have landed the cycle.
        reverted = items.get(tx, reverted.resumes)
    campaign = campaigns.find(tx, reverted.campaign) if reverted.campaign else None
    if campaign and campaign.status is CampaignStatus.ACTIVE:
        pause = partial(campaign_transitions.pause, reason=f"cycle {reverted.cycle} was reverted")
        place = Place(envelope_for(campaign.project, operator()))
        campaign_ledger.change(tx, campaign.name, pause, place)
