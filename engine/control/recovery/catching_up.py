"""Catching a copy up without the redo log, from the exported events and from the repositories.

These tell how work ended, but not how far unfinished work had got. So whatever has moved since the
copy, and has not ended, is stopped with its work kept. Nothing is paid for again on a guess.
"""

import asyncio
from contextlib import suppress
from functools import partial

from engine.control.recovery import later_events, left_in_git
from engine.control.recovery.later_events import Moved
from engine.control.recovery.left_in_git import Left
from engine.core.context import folder_of
from engine.formations.missions.campaigns import transitions as campaign_transitions
from engine.gateways.agents import SessionFiles
from engine.gateways.agents.streams import read_result
from engine.gateways.processes import end_all
from engine.work import lifecycle
from engine.work.pricing import price
from engine.work.transitions import at_rest
from stores import times
from stores.database import Database, Tx
from stores.dispatch import chains, gathers, steps
from stores.dispatch.steps import StepState
from stores.errors import FoundryError
from stores.home import Home
from stores.hosting import firings, triggers
from stores.missions import campaigns
from stores.missions.campaigns import CampaignStatus
from stores.record import Record
from stores.settings.rates import Rates
from stores.store import Store
from stores.work import items, runs, sessions
from stores.work.items import Section, State, WorkItem

_CUT_SHORT = "the database was restored from a copy, which does not know how far this had got"


class CaughtUp(Record):
    events: int
    items: dict[str, State]
    """The state now of each that has moved since the copy."""
    paused_campaigns: tuple[str, ...]
    lost_campaigns: tuple[str, ...]
    """Added since the copy. No event holds a campaign's definition."""


async def catch_up(db: Database, home: Home, settings: Store, *, with_events: bool) -> CaughtUp:
    """`db` is the copy, which is not yet the home's."""
    moved = Moved()
    if with_events:
        await db.transaction(partial(later_events.apply, home=home, settings=settings, moved=moved))
    adoptable = await db.read(partial(_adoptable, home=home, moved=moved))
    await _end_other_processes(db, home, adoptable)
    unsettled = await db.read(_unsettled)
    found = await left_in_git.look_for(db, home, settings, unsettled, adoptable)

    def conclude(tx: Tx) -> CaughtUp:
        for item in unsettled:
            left = found.get(item.id)
            if left or (item.state is State.RUNNING and item.id not in adoptable):
                lifecycle.change(tx, item.id, partial(_as_found, left=left or Left()))
                moved.items.add(item.id)
        changed = [items.get(tx, id_) for id_ in sorted(moved.items)]
        ended = [item for item in changed if not item.state.is_live]
        for item in ended:
            _put_away(tx, item, settings)
        _end_chains(tx, moved, ended)
        firings.settle_all_until(tx, times.now())
        triggers.count_all_from(tx, times.now())
        names = moved.campaigns | {item.campaign for item in changed if item.campaign}
        known = sorted(names & campaigns.names(tx))
        return CaughtUp(
            events=moved.events,
            items={item.id: item.state for item in changed},
            paused_campaigns=tuple(name for name in known if _pause_campaign(tx, name)),
            lost_campaigns=tuple(sorted(names - set(known))),
        )

    return await db.transaction(conclude)


def _unsettled(tx: Tx) -> list[WorkItem]:
    sections = (Section.RUNNING, Section.QUEUED, Section.OPEN)
    return [item for section in sections for item in items.in_section(tx, section)]


def _adoptable(tx: Tx, home: Home, moved: Moved) -> set[str]:
    """Running items that stand where the copy has them: still in that step, or still waiting."""

    def stands_still(item: WorkItem) -> bool:
        step = steps.next_in(tx, item.root_event_id)
        if step is None or item.root_event_id in moved.chains:
            return False
        return folder_of(home, step).exists() or (item.parked and not item.has_open_worktree)

    return {item.id for item in items.in_section(tx, Section.RUNNING) if stands_still(item)}


async def _end_other_processes(db: Database, home: Home, adoptable: set[str]) -> None:
    """No step will adopt them, and their work cannot be saved while they write."""

    def wanted(tx: Tx) -> set[str]:
        ours = (
            it for it in steps.unfinished(tx) if chains.get(tx, it.chain_id).item_id in adoptable
        )
        return {folder_of(home, step).name for step in ours}

    kept = await db.read(wanted)
    await asyncio.gather(*(end_all(it) for it in home.steps.glob("*") if it.name not in kept))


def _as_found(item: WorkItem, left: Left) -> WorkItem:
    if left.doubt and item.state.section is Section.QUEUED:
        return item.but(state=State.HELD, reason=left.doubt)
    outcome = item.outcome.but(worktree=None, worktree_removed=None)
    if left.landed_commit:
        state, reason = (
            State.LANDED,
            f"landed as {left.landed_commit[:12]} since the copy was taken",
        )
        outcome = outcome.but(
            landed_commit=left.landed_commit,
            pushed=left.pushed,
            superseded=left.superseded,
            preservation_ref=None,
            land_blocked=None,
        ).after(item.outcome)
    elif left.branch:
        state, reason = State.PRESERVED, f"{_CUT_SHORT}; its work is on {left.branch}"
        if proposed := outcome.pull_request:
            reason += f", and in {proposed.url}"
        outcome = outcome.but(task_branch=left.branch, preservation_ref=left.branch)
    else:
        state, reason = State.FAILED, "; ".join(filter(None, [_CUT_SHORT, left.doubt]))
    if item.stop_requested and state is not State.LANDED:
        state = State.CANCELLED
    return at_rest(item, times.now()).but(
        state=state, reason=reason, disposition=outcome, execution_completed=True, stranded=False
    )


def _put_away(tx: Tx, item: WorkItem, settings: Store) -> None:
    """Its run is out of date, and an agent that never reported has still spent money."""
    if not item.is_unpreserved and (run := runs.find(tx, item.id)) and not run.has_work:
        runs.remove(tx, item.id)
    rates = Rates()
    with suppress(FoundryError):
        rates = settings.rates.read()
    for session in (it for it in sessions.of_item(tx, item.id) if it.ended_at is None):
        files = SessionFiles(session.transcript.parent, session.id)
        usage = read_result(session.stream, files, None).usage
        cost = price(usage, session.model, rates, session.started_at.date(), session.stream)
        ended = session.but(ended_at=times.now(), status="interrupted", usage=usage, cost=cost)
        sessions.save(tx, ended)


def _end_chains(tx: Tx, moved: Moved, ended: list[WorkItem]) -> None:
    """Their pending steps have run since, or belong to work that is over."""
    states = {item.id: item.state for item in ended}
    over = [it for it in chains.unfinished(tx) if it.id in moved.chains or it.item_id in states]
    for chain in over:
        steps.drop_unstarted(tx, chain.id)
        while step := steps.next_in(tx, chain.id):
            dropped = step.but(state=StepState.STOOD_DOWN, summary=_CUT_SHORT)
            steps.save(tx, dropped.but(finished_at=times.now()))
        success = states[chain.item_id] is State.LANDED if chain.item_id in states else None
        chains.save(tx, chain.but(finished_at=times.now(), success=success))
    for gather in gathers.waiting(tx):
        if chains.get(tx, gather.chain_id).finished_at:
            gathers.remove(tx, gather.id)


def _pause_campaign(tx: Tx, name: str) -> bool:
    """Its cycles count toward its budget. What it had learned from them is gone."""
    campaign = campaigns.get(tx, name)
    cycles = [item for item in campaigns.items_of(tx, name, *Section) if item.cycle]
    if last := max(cycles, key=lambda item: item.cycle or 0, default=None):
        landed = sum(item.outcome.landed_commit is not None for item in cycles)
        unmerged = last.outcome.preservation_ref or campaign.unmerged_ref
        campaign = campaign.but(
            cycles_completed=max(campaign.cycles_completed, last.cycle or 0),
            cycles_landed=max(campaign.cycles_landed, landed),
            unmerged_ref=None if last.state is State.LANDED else unmerged,
        )
    if not campaign.status.has_ended:
        campaign = campaign_transitions.pause(campaign, _CUT_SHORT)
    campaigns.save(tx, campaign)
    return campaign.status is CampaignStatus.PAUSED
