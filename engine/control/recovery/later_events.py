"""Adding the events that were exported after a copy was taken, and the records that they imply."""

from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import ValidationError

from engine.agents.sessions import AgentSessionEnded, AgentSessionStarted
from engine.change.payloads import PullRequestOpened
from engine.control.work.pacing import PacingPaused, PacingResumed
from engine.formations.missions.campaigns.ledger import CampaignCancelled, CampaignCompleted
from engine.gateways.agents import agent_for
from engine.work.transitions import at_rest
from stores import events
from stores.database import Tx
from stores.dispatch import chains
from stores.dispatch.chains import Chain
from stores.errors import FoundryError
from stores.events import Event, Filing
from stores.home import Home
from stores.missions import campaigns, initiatives
from stores.missions.campaigns import CampaignStatus
from stores.recovery import exported
from stores.store import Store
from stores.work import items, pauses, sessions
from stores.work.items import LIFECYCLE_EVENTS, Section, State, WorkItem
from stores.work.sessions import AgentSession

_ONLY_IN_EVENTS = "it was submitted after the copy that was restored; release it if it is wanted"
_ENDS_A_MISSION = {
    CampaignCompleted.EVENT: CampaignStatus.COMPLETED,
    CampaignCancelled.EVENT: CampaignStatus.CANCELLED,
    "initiative_completed": CampaignStatus.COMPLETED,
    "initiative_cancelled": CampaignStatus.CANCELLED,
}


@dataclass
class Moved:
    """What has changed since the copy."""

    events: int = 0
    items: set[str] = field(default_factory=set)
    chains: set[str] = field(default_factory=set)
    campaigns: set[str] = field(default_factory=set)


def apply(tx: Tx, home: Home, settings: Store, moved: Moved) -> None:
    submitted: set[str] = set()
    for event in exported.unknown_to(tx, home):
        moved.events += 1
        with suppress(ValidationError, KeyError):  # Other tools may write there too.
            if event.event_type in LIFECYCLE_EVENTS:
                submitted.update(_follow_item(tx, event, moved))
        filing = _filing_of(tx, event)
        events.add_later(tx, event, filing)
        if filing.chain_id:
            moved.chains.add(filing.chain_id)
        with suppress(ValidationError):
            _follow_session(tx, event, filing, settings)
            _follow_the_rest(tx, event, filing, moved)
    # An event does not hold all that the queue asks of an item before it starts.
    for item in (items.get(tx, id_) for id_ in submitted):
        if item.state is State.QUEUED:
            items.save(tx, item.but(state=State.HELD, reason=_ONLY_IN_EVENTS))


def _follow_item(tx: Tx, event: Event, moved: Moved) -> list[str]:
    """Returns its id if the item is new."""
    id_, root = event.payload["item_id"], events.find(tx, event.causation_id or "")
    if root is None:
        return []
    known = items.find(tx, id_)
    first = {
        "id": id_,
        "submitted_at": event.occurred_at,
        "trace_id": root.trace_id,
        "root_event_id": root.id,
        "campaign": root.payload.get("campaign"),
        "agent": root.payload.get("agent_provider", ""),
    }
    item = WorkItem.model_validate((known.to_json() if known else first) | event.payload)
    if item.state is State.RUNNING:
        item = item.but(started_at=event.occurred_at)
        _open_chain(tx, root, id_)
    elif item.state.section is Section.QUEUED:
        item = item.but(settled_at=None, stranded=False, execution_completed=False)
    else:
        never_ran = item.started_at is None
        stranded = never_ran and item.state is State.NEEDS_DECISION and bool(item.depends_on)
        item = at_rest(item, event.occurred_at).but(
            execution_completed=not never_ran, stranded=stranded
        )
    items.save(tx, item)
    if not known and (earlier := items.find(tx, item.follows or "")):
        items.save(tx, earlier.but(followed_by=id_))
    moved.items.add(id_)
    return [] if known else [id_]


def _filing_of(tx: Tx, event: Event) -> Filing:
    """The export leaves it out, but an event belongs where its cause does."""
    cause = event.causation_id
    if cause is None:
        return Filing()
    if item := items.with_root(tx, cause):
        return Filing(cause, item.id)
    if chain := chains.find(tx, cause):
        return Filing(cause, chain.item_id)
    for earlier in events.logged(tx, cause):
        if earlier.filing.chain_id:
            return Filing(earlier.filing.chain_id, earlier.filing.item_id)
        _open_chain(tx, earlier.event, None)
        return Filing(cause)
    return Filing()


def _open_chain(tx: Tx, root: Event, item_id: str | None) -> None:
    chain = Chain(
        id=root.id,
        event_type=root.event_type,
        project=root.project,
        trace_id=root.trace_id or "",
        item_id=item_id,
        started_at=root.occurred_at,
    )
    chains.save(tx, chain)


def _follow_session(tx: Tx, event: Event, filing: Filing, settings: Store) -> None:
    if event.event_type == AgentSessionStarted.EVENT:
        started = AgentSessionStarted.model_validate(event.payload)
        item = items.find(tx, filing.item_id or "")
        session = AgentSession(
            id=started.session_id,
            item_id=filing.item_id,
            project=event.project,
            campaign=item.campaign if item else None,
            provider=started.provider,
            fallback_for=started.fallback_for,
            stream=_stream_of(started.provider, settings),
            stage=started.stage,
            prompt_bytes=started.prompt_bytes,
            transcript=started.source_log_path,
            started_at=started.started_at,
        )
        sessions.save(tx, session)
    elif event.event_type == AgentSessionEnded.EVENT:
        ended = AgentSessionEnded.model_validate(event.payload)
        if found := sessions.find(tx, ended.session_id):
            sessions.save(tx, found.but(**ended.of_the_session))


def _stream_of(provider: str, settings: Store) -> str:
    with suppress(FoundryError):  # It has been removed since.
        return agent_for(provider, settings.agents.read()).stream
    return "command"


def _follow_the_rest(tx: Tx, event: Event, filing: Filing, moved: Moved) -> None:
    kind, said = event.event_type, event.payload
    ending = _ENDS_A_MISSION.get(kind)
    if kind in (PacingPaused.EVENT, PacingResumed.EVENT):
        pauses.save(tx, PacingPaused.model_validate(said).paused)
    elif kind == PullRequestOpened.EVENT and (item := items.find(tx, filing.item_id or "")):
        proposed = PullRequestOpened.model_validate(said).pull_request
        items.save(tx, item.but(disposition=item.outcome.but(pull_request=proposed)))
    elif kind.startswith("campaign_") and (name := said.get("campaign")):
        moved.campaigns.add(name)
        if ending and (campaign := campaigns.find(tx, name)):
            over = campaign.but(status=ending, status_reason=said.get("reason"))
            campaigns.save(tx, over.but(open_escalation=None, pending_run_result=None))
    elif kind.startswith("initiative_") and (
        initiative := initiatives.find(tx, str(said.get("initiative")))
    ):
        # The assessment that it was due for has been paid for since.
        initiatives.save(tx, initiative.but(status=ending or initiative.status, wake=None))
