"""What is shown of an item: its row in a list, and its whole record. `queue` reads them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from engine.control.work.merge_queue import MergeQueue, QueuedChange
from engine.control.work.needs import Need
from stores.events import Event
from stores.record import Json
from stores.work import (
    items,
)
from stores.work.items import (
    Question,
    State,
    WorkItem,
)
from stores.work.runs import Run
from stores.work.sessions import AgentSession

if TYPE_CHECKING:  # A listing has no details, so it need not import these.
    from engine.control.work.history import Episode
    from stores.work.comments import Comment
    from stores.work.inquiries import Inquiry
    from stores.work.looks import Look
    from stores.work.messages import Message
    from stores.work.workflow_runs import WorkflowRun


@dataclass(frozen=True)
class Row:
    """An item within its piece of work. A list of pieces has a row for each one's lead."""

    item: WorkItem
    activity: str = ""
    """The step that a running item is on."""
    follow_up: WorkItem | None = None
    """The newest item that resumes, answers, lands or reverts it."""
    linked: tuple[WorkItem, ...] = ()
    """The whole piece, oldest first, if it has more than this item."""
    setback: WorkItem | None = None
    """A later follow-up that broke down with no work of its own, so that this item still leads."""
    need: Need | None = None
    repair: str = ""
    """Such as `repair 1 of 2`, while that runs."""
    in_queue: QueuedChange | None = None
    """Its place in the merge queue."""

    @property
    def step(self) -> str:
        """Its activity, with its place if it is in the merge queue."""
        return self.in_queue.summary(self.activity) if self.in_queue else self.activity

    @property
    def under_way(self) -> str:
        """Which candidate and which repair is running, such as `candidate 3, repair 1 of 2`."""
        number = self.item.state is State.RUNNING and self.item.candidate
        return ", ".join(filter(None, [f"candidate {number}" if number else "", self.repair]))

    @property
    def question(self) -> str:
        """What it asks, if it needs an answer."""
        return self.item.questions[0].text if self.item.questions else self.item.reason

    @property
    def options(self) -> tuple[str, ...]:
        return self.item.questions[0].options if self.item.questions else self.item.outcome.options

    @property
    def piece(self) -> tuple[WorkItem, ...]:
        return self.linked or (self.item,)

    @property
    def piece_id(self) -> str:
        return self.piece[0].id

    @property
    def lead(self) -> WorkItem:
        return items.lead_of(self.piece)

    @property
    def overtaken_by(self) -> WorkItem | None:
        """The later item that its unlanded work has gone on in, if that has yet to land."""
        item, lead = self.item, self.lead
        if State.LANDED in (item.state, lead.state) or item.candidate_of or lead.candidate_of:
            return None
        has_more = lead.state.is_live or lead.has_substance
        return lead if has_more and lead.submitted_at > item.submitted_at else None

    @property
    def latest(self) -> WorkItem:
        """The item whose reason explains the row."""
        return self.setback or self.item

    @property
    def since(self) -> datetime:
        return self.item.questions[0].asked_at if self.item.is_asking else self.latest.placed_at

    @property
    def reverted_by(self) -> WorkItem | None:
        """The revert that has landed, unless that has been reverted in its turn."""
        landed = [it for it in self.piece if it.state is State.LANDED]
        undone = self.item.state is State.LANDED and self._undoes(landed[-1])
        return landed[-1] if undone else None

    @property
    def objective(self) -> str:
        """What was asked for, in its latest words, except while a revert has yet to land."""
        reverting = self._undoes(self.item) and self.item.state is not State.LANDED
        reworded = [
            it for it in self.piece if it.reworded and it.submitted_at <= self.item.submitted_at
        ]
        return (self.item if reverting else [self.piece[0], *reworded][-1]).objective

    def _undoes(self, item: WorkItem) -> bool:
        undoing: set[str | None] = set()
        for each in self.piece:
            if (each.follows in undoing) != bool(each.reverts):
                undoing.add(each.id)
        return item.id in undoing

    @property
    def being_followed_up(self) -> bool:
        return self.follow_up is not None and self.follow_up.state.is_live


@dataclass(frozen=True)
class Detail:
    row: Row
    run: Run | None
    sessions: list[AgentSession]
    lifecycle: list[Event]
    workflow: WorkflowRun | None = None
    history: tuple[Episode, ...] = ()
    """Of its whole piece: any candidates, and then the rest, oldest first."""
    merge_queue: MergeQueue | None = None
    """Its project's, if it is in that, may yet join it, or has fallen out of it."""
    messages: Sequence[Message] = ()
    """All that bind it, from earlier items of its piece too."""
    asked: Sequence[Question] = ()
    """By its agents, answered or not."""
    comments: tuple[Comment, ...] = ()
    """The owner's, on its whole piece."""
    inquiries: tuple[Inquiry, ...] = ()
    """About its whole piece, oldest first."""
    candidates: tuple[Episode, ...] = ()
    """Its own, finished or not."""
    looks: Sequence[Look] = ()
    """By its supervisors, and by the rule beside them."""

    @property
    def pending_comments(self) -> list[Comment]:
        return [comment for comment in self.comments if comment.is_pending]

    @property
    def episode(self) -> Episode:
        return next(each for each in self.history if each.item.id == self.item.id)

    @property
    def item(self) -> WorkItem:
        return self.row.item

    def to_output(self) -> Json:
        run = self.run.to_output() if self.run else {}
        evidence = {
            "gate_results": run.get("gates"),
            "review": run.get("review"),
            "uncommitted_artifacts": run.get("evidence"),
            "workflow": self.workflow and self.workflow.to_output(),
            "merge_queues": self.merge_queue and [self.merge_queue.to_output()],
            "inquiries": [each.to_output() for each in self.inquiries],
            "messages": [message.to_output() for message in self.messages],
            "candidates": [_in_brief(each, self.item) for each in self.candidates],
            "supervision": [look.to_output() for look in self.looks],
            "agent_sessions": [session.to_output() for session in self.sessions],
        }
        known = {key: value for key, value in evidence.items() if value}
        attempts = [it.to_output() for it in self.episode.attempts] if self.history else []
        piece = {
            "id": self.row.piece_id,
            "lead": self.row.lead.id,
            "items": [it.id for it in self.row.piece],
        }
        lifecycle = [*map(_brief, self.lifecycle)]
        return {
            **self.item.to_output(),
            **known,
            "piece": piece,
            "attempts": attempts,
            "pending_comments": [comment.to_output() for comment in self.pending_comments],
            "events": lifecycle,
        }


def _in_brief(candidate: Episode, task: WorkItem) -> Json:
    fields = candidate.item.to_output()
    keys = ("id", "candidate", "agent", "state", "reason", "preservation_ref")
    brief = {key: fields[key] for key in keys if fields.get(key)}
    return brief | {"chosen": candidate.item.id == task.chosen, "cost_usd": candidate.usd}


def _brief(event: Event) -> Json:
    fields = event.to_output()
    brief = {
        key: fields[key] for key in ("id", "event_type", "occurred_at", "trace_id") if key in fields
    }
    return brief | {key: event.payload[key] for key in ("state", "reason")}
