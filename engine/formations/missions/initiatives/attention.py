"""Initiatives that have been left waiting, for the ops digest."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Literal

from stores.database import Tx
from stores.missions import initiatives
from stores.record import Record
from stores.text import counted, one_line

OVERDUE_AFTER = timedelta(days=1)
IDLE_AFTER = timedelta(days=30)


class Neglect(Record):
    initiative: str
    kind: Literal["question_overdue", "inactive"]
    detail: str


def neglected(tx: Tx, now: datetime) -> Iterator[Neglect]:
    """One with no known time of creation or activity is not called inactive."""
    for initiative in initiatives.unfinished(tx):
        for question in initiative.open_questions:
            if (waited := now - question.opened_at) > OVERDUE_AFTER:
                affected = ", ".join(question.members) or "the whole initiative"
                detail = (
                    f"unanswered for {counted(waited.days, 'day')}, for {affected}:"
                    f" {one_line(question.question, 300)}"
                )
                yield Neglect(initiative=initiative.name, kind="question_overdue", detail=detail)
        since = initiative.member_activity_at or initiative.created_at
        if since and now - since >= IDLE_AFTER:
            detail = f"no member activity for {(now - since).days} days"
            yield Neglect(initiative=initiative.name, kind="inactive", detail=detail)
