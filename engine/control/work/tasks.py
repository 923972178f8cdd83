"""Submitting a task."""

from dataclasses import dataclass

from engine.control.owner import given_text, require_owner
from engine.control.work.submission import (
    AT_ONCE,
    Scheduling,
    enqueue,
    origin_of,
    require_agent,
    require_workable,
)
from engine.formations.tasks.issue import objective_from, prompt_from
from engine.formations.tasks.payloads import ExecutionRequested
from engine.gateways.forges import forge_for
from engine.work import transitions
from engine.work.admission import Ticket
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.settings.hosts import THIS_HOST
from stores.store import Store
from stores.work import items
from stores.work.items import Kind, Section, WorkItem


@dataclass(frozen=True)
class NewTask:
    project: str
    objective: str
    agent: str | None = None
    origin: str | None = None
    continues: tuple[str, ...] = ()
    no_land: bool = False
    scheduling: Scheduling = AT_ONCE
    issue: int | None = None
    """An issue on its forge to resolve. The objective then only adds to it, and may be blank."""
    repairs: int | None = None
    """In place of the project's."""
    supervised: bool | None = None
    """Likewise."""


def providers(store: Store) -> list[str]:
    return list(store.agents.current().names())


def pools(store: Store) -> list[str]:
    return list(store.hosts.current().pools)


async def submit_task(store: Store, task: NewTask) -> WorkItem:
    await require_owner(store)
    project = store.registry.read().get(task.project)
    objective = prompt = given_text(task.objective, "The objective").strip()
    if task.issue is not None:
        issue = await forge_for(project).issue(task.issue)
        objective, prompt = objective_from(issue), prompt_from(issue, owners_words=objective)
        given_text(prompt, f"Issue #{task.issue}")
    if not objective:
        raise InvalidInput("The objective is blank. Say what the agent should do.")
    require_agent(store, project, task.agent, task.scheduling.run_on)
    is_watched = project.is_supervised if task.supervised is None else task.supervised
    if is_watched and project.supervisor and project.supervisor.provider:
        require_agent(store, project, project.supervisor.provider, THIS_HOST)
    await require_workable(store, project)
    request = ExecutionRequested(
        prompt=prompt,
        agent_provider=task.agent,
        no_land=task.no_land,
        repairs=task.repairs,
        supervised=task.supervised,
    )

    def submit(tx: Tx) -> WorkItem:
        continues = tuple(
            dict.fromkeys(_continuable(tx, id_, project.name) for id_ in task.continues)
        )
        ticket = Ticket(
            Kind.TASK,
            objective,
            origin_of("task", task.origin),
            agent=request.first_agent,
            continues=continues,
        )
        return enqueue(tx, store, project.name, request, ticket, task.scheduling)

    return await store.db.transaction(submit)


def _continuable(tx: Tx, item_id: str, project: str) -> str:
    item = items.get(tx, item_id)
    if item.project != project:
        raise Refused(
            f"{item.id} belongs to {item.project}, so a task in {project} cannot continue it."
        )
    transitions.require(item, item.state.section is Section.OPEN, "--continues", "an open item")
    return item.id
