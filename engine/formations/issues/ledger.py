"""What a poll of labelled issues changes in the queue. Each function is one transaction."""

from collections.abc import Collection

from engine.core.recording import record, root_envelope
from engine.formations.issues import rules
from engine.formations.issues.reports import WITHDRAWN, Report, lead_of, reports_on
from engine.formations.tasks.continuation import continuation, queue_follow_up
from engine.formations.tasks.issue import answer_from_reply, objective_from
from engine.formations.tasks.payloads import ExecutionRequested
from engine.gateways.forges import Comment, Issue, Labelling
from engine.work import admission, lifecycle, telling, transitions
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.settings.registry import Project
from stores.store import Store
from stores.text import one_line, storable
from stores.work import issues, items
from stores.work.issues import WatchedIssue
from stores.work.items import Kind, Section, WorkItem
from stores.work.source import Source, SourceKind


def reconcile(project: Project, labelled: Collection[int], tx: Tx) -> list[int]:
    """Withdraws work that has lost its issue before starting. Returns the issues with no task."""
    for watched in issues.still_open(tx, project.name):
        item = items.get(tx, watched.item_id)
        if watched.number not in labelled and item.state.section is Section.QUEUED:
            lifecycle.withdraw(tx, [item], WITHDRAWN)
    new = []
    for number in labelled:
        if (task := _task_for(tx, project, number)) is None:
            new.append(number)
        elif issues.of_piece(tx, task.id) is None:  # A restore brought the item back without it.
            issues.save(tx, WatchedIssue(item_id=task.id, project=project.name, number=number))
    return new


def queue(
    store: Store, project: Project, issue: Issue, labelling: Labelling, prompt: str, tx: Tx
) -> None:
    if _task_for(tx, project, issue.number):
        return
    request = ExecutionRequested(prompt=storable(prompt), labelled_issue=issue.number)
    root = record(tx, request, root_envelope(project.name, _source(project, issue.number)))
    origin = one_line(f"labelled {labelling.label} by {labelling.user}: {issue.url}")
    ticket = Ticket(Kind.TASK, objective_from(issue), origin, agent=request.first_agent)
    item = admission.admit(tx, root, ticket, Conditions.of(store))
    issues.save(tx, WatchedIssue(item_id=item.id, project=project.name, number=issue.number))


def note_reported(watched: WatchedIssue, report: Report, tx: Tx) -> None:
    issues.change(tx, watched, lambda it: it.but(reported=(*it.reported, report.key)))


def stop_watching(watched: WatchedIssue, tx: Tx) -> None:
    """Unless there has been news of its work since it was read."""
    issues.change(tx, watched, lambda it: it.but(open=it.noticed != watched.noticed))


def answer(store: Store, watched: WatchedIssue, asked: Report, reply: Comment, tx: Tx) -> None:
    piece = items.in_piece(tx, watched.item_id)
    if asked.question is None or asked not in reports_on(piece):
        return  # The owner has answered meanwhile.
    item, words = lead_of(piece), storable(rules.own_words(reply))
    picked = rules.option_picked(asked.question, reply)
    said = picked or answer_from_reply(words)
    if item.is_asking:
        telling.send(tx, item, said)
    else:
        request = continuation(tx, item, transitions.ruling(item.reason, said))
        origin = one_line(f"a reply by {reply.author} on #{watched.number}")
        queue_follow_up(tx, item, request, origin, Conditions.of(store), note=picked or words)
    issues.change(tx, watched, lambda it: it.but(answers=(*it.answers, reply.id)))


def _task_for(tx: Tx, project: Project, number: int) -> WorkItem | None:
    """One that was withdrawn never ran, so the label may be given again."""
    for item in items.from_source(tx, _source(project, number)):
        if item.reason != WITHDRAWN or item.followed_by:
            return item
    return None


def _source(project: Project, number: int) -> Source:
    """By repository, so that two projects on one make one task."""
    return Source(kind=SourceKind.ISSUE, ref=f"{project.repo.lower() or project.name}#{number}")
