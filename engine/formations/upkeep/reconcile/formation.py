"""Inspecting each project, and writing the reconciler's report."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

from engine.change.landing.supersession import settle_superseded
from engine.change.landing.trunk import Trunk
from engine.core import Change, Mutator, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.upkeep.reconcile.inspection import (
    Category,
    Discrepancy,
    Inspection,
    WorkReconcileCompleted,
    WorkReconcileStarted,
    inspect,
)
from engine.gateways.git import Repository
from engine.work.parking import look_again
from stores import times
from stores.disk.files import write_atomically
from stores.formats.markdown import bullets, code, document, section, text
from stores.text import digest

_HEADINGS = {
    Category.BROKEN_ITEM: "Broken items",
    Category.UNRESOLVED: "Open work that trunk does not hold",
    Category.ORPHAN_WORKTREE: "Orphan worktrees",
    Category.ORPHAN_BRANCH: "Orphan branches",
    Category.INFORMATIONAL: "For information",
}


def render(
    when: datetime, findings: Sequence[Discrepancy], settled: Sequence[str], errors: Sequence[str]
) -> str:
    sections = {"Errors": [*map(text, errors)], "Settled": [*map(code, settled)]}
    for category, heading in _HEADINGS.items():
        sections[heading] = [
            f"{text(found.project)}: {code(found.identity)}: {text(found.detail)}"
            for found in findings
            if found.category is category
        ]
    parts = [section(f"{name} ({len(lines)})", bullets(lines)) for name, lines in sections.items()]
    title = f"Work reconciliation, {when:%Y-%m-%d %H:%M %Z}"
    return document(title, *(parts if any(parts) else ["The queue and the repositories agree."]))


class ReconcileWork(Mutator[WorkReconcileStarted]):
    """Not a work item: it runs at once, beside whatever else is running."""

    name = "Reconcile Work"

    async def run(self, payload: WorkReconcileStarted, step: StepContext) -> Outcome:
        inspections: list[Inspection] = []
        changes: list[Change] = []
        for project in step.store.registry.current().projects:
            await step.say(f"inspecting {project.name}")
            name = f"inspect-{digest(project.name)}"
            found = await step.journal.once(name, Inspection, partial(inspect, step, project))
            inspections.append(found)
            if found.superseded:
                repository = await Repository.of(step.home, project)
                trunk = await Trunk.look(repository, project.branch, fetch=False)
                changes += await settle_superseded(step, project, trunk, found.superseded)
        path = step.home.reconcile / f"{times.now().astimezone():%Y-%m-%d}.md"
        done = _completion(inspections, path)
        try:
            await asyncio.to_thread(write_atomically, path, done.markdown.encode())
        except OSError as error:
            unwritten = Inspection(errors=(f"cannot write {path}: {error.strerror}",))
            done = _completion([*inspections, unwritten], None)
        settled = len(done.settled_ids)
        summary = f"{len(done.findings)} findings, {settled} settled, {len(done.errors)} errors"
        return Outcome(summary, [done], done.success, [*changes, look_again], output=done.markdown)

    def simulate(self, payload: WorkReconcileStarted, step: StepContext) -> Outcome:
        done = _completion([], None).but(markdown="Dry run: nothing was inspected.\n")
        return Outcome("would reconcile the queue", [done])


def _completion(inspections: Sequence[Inspection], path: Path | None) -> WorkReconcileCompleted:
    findings = tuple(finding for each in inspections for finding in each.findings)
    settled = tuple(one.item_id for each in inspections for one in each.superseded)
    errors = tuple(error for each in inspections for error in each.errors)
    counts = Counter(finding.category for finding in findings)
    return WorkReconcileCompleted(
        success=not errors,
        findings=findings,
        settled_ids=settled,
        orphan_worktrees=counts[Category.ORPHAN_WORKTREE],
        orphan_branches=counts[Category.ORPHAN_BRANCH],
        broken_items=counts[Category.BROKEN_ITEM],
        unresolved=counts[Category.UNRESOLVED],
        errors=errors,
        markdown=render(times.now().astimezone(), findings, settled, errors),
        digest_path=path,
    )


RECONCILE = Formation([ReconcileWork()], span_openers=[WorkReconcileStarted])
