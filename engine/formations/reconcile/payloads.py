from enum import StrEnum
from pathlib import Path

from stores.events import Payload
from stores.record import Record


class Category(StrEnum):
    ORPHAN_WORKTREE = "orphan_worktree"
    ORPHAN_BRANCH = "orphan_branch"
    BROKEN_ITEM = "broken_item"
    UNRESOLVED = "unresolved"
    INFORMATIONAL = "informational"


class Finding(Record):
    category: Category
    project: str
    identity: str
    detail: str


class WorkReconcileStarted(Payload):
    EVENT = "work_reconcile_started"


class WorkReconcileCompleted(Payload):
    EVENT = "work_reconcile_completed"

    success: bool
    findings: tuple[Finding, ...]
    settled_ids: tuple[str, ...]
    orphan_worktrees: int
    orphan_branches: int
    broken_items: int
    unresolved: int
    errors: tuple[str, ...]
    markdown: str
    digest_path: Path | None = None
