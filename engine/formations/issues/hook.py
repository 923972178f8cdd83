"""Having the forge polled as soon as there is something new to say on an issue."""

from engine.formations.issues.reports import reports_on
from engine.work.conditions import Conditions
from engine.work.hooks import WorkHook
from engine.work.polls import poll_now
from stores.database import Tx
from stores.store import Store
from stores.work import issues, items
from stores.work.items import WorkItem


class IssueHook(WorkHook):
    def ended(self, tx: Tx, item: WorkItem, store: Store) -> None:
        _notice(tx, item)

    def queue_due_work(self, tx: Tx, conditions: Conditions) -> None:
        if any(project.watch_label for project in conditions.registry.projects):
            for item in items.occupying(tx):
                _notice(tx, item)


def _notice(tx: Tx, item: WorkItem) -> None:
    """Once for each report, or a forge that is down would be asked on every turn."""
    watched = issues.of_piece(tx, items.piece_of(tx, item.id))
    reports = reports_on(items.in_piece(tx, item.id)) if watched else []
    if watched and reports and reports[-1].key != watched.noticed:
        issues.save(tx, watched.but(noticed=reports[-1].key, open=True))
        poll_now(tx, watched.project)
