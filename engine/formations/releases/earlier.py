"""What other items have done about releasing a project."""

from engine.formations.releases.payloads import (
    ReleaseCompleted,
    ReleaseLanded,
    ReleasePrepared,
    ReleaseStarted,
)
from engine.work import lifecycle
from engine.work.recall import unsettled_with
from stores import events, items
from stores.database import Tx
from stores.items import ItemFilter
from stores.work_item import Section, WorkItem

_RECENT = 20


def unfinished_releases(tx: Tx, item: WorkItem) -> list[WorkItem]:
    """Those that wait for a merge or for the owner, and have no tag to show."""

    def is_tagged(other: WorkItem) -> bool:
        done = events.latest(tx, ReleaseCompleted, other.root_event_id)
        return done is not None and done.success

    found = unsettled_with(tx, ReleaseStarted, besides=item)
    return [other for other, _ in found if not is_tagged(other)]


def resumed_release(tx: Tx, item: WorkItem) -> ReleaseLanded | None:
    while item.resumes:
        item = items.get(tx, item.resumes)
        if landed := _landed(tx, item):
            return landed
    return None


def release_landed_at(tx: Tx, project: str, commit: str) -> ReleaseLanded | None:
    only = ItemFilter(project=project)
    for section in (Section.OPEN, Section.SETTLED):
        for item in items.in_section(tx, section, only, _RECENT):
            if (landed := _landed(tx, item)) and landed.commit == commit:
                return landed
    return None


def take_over(tx: Tx, item: WorkItem, release: ReleaseLanded) -> None:
    """Link the open items that left this release unfinished, so that they settle with it."""
    still_open = items.in_section(tx, Section.OPEN, ItemFilter(project=item.project))
    left = tuple(it.id for it in still_open if it.id != item.resumes and _landed(tx, it) == release)
    lifecycle.change(tx, item.id, lambda it: it.but(continues=left))


def _landed(tx: Tx, item: WorkItem) -> ReleaseLanded | None:
    prepared, outcome = events.latest(tx, ReleasePrepared, item.root_event_id), item.outcome
    if landed := events.latest(tx, ReleaseLanded, item.root_event_id):
        return landed
    if prepared and outcome.superseded and outcome.landed_commit:  # The owner landed it.
        return ReleaseLanded(tag=prepared.tag, commit=outcome.landed_commit)
    return None
