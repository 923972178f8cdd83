"""Submitting a task."""

from dataclasses import dataclass
from itertools import cycle, islice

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
from engine.formations.tasks.payloads import MOST_CANDIDATES as MOST_CANDIDATES
from engine.formations.tasks.payloads import ExecutionRequested
from engine.gateways.forges import forge_for
from engine.work import transitions
from engine.work.admission import Ticket
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.errors import InvalidInput, Refused
from stores.settings.hosts import THIS_HOST, pool_among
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
    best_of: int = 1
    rivals: tuple[str, ...] = ()
    """Further providers, which take turns with `agent` to make the candidates."""
    judge: str | None = None


def providers(store: Store) -> list[str]:
    return list(store.agents.current().names())


def names_in(listed: str) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip() for name in listed.split(","))))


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
    candidates = _candidates(task)
    for rival in task.rivals:
        require_agent(store, project, rival, task.scheduling.run_on)
    if task.judge:
        require_agent(store, project, task.judge, THIS_HOST)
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
        best_of=candidates,
        judge=task.judge,
    )

    def submit(tx: Tx) -> WorkItem:
        continues = tuple(
            dict.fromkeys(continuable(tx, id_, project.name) for id_ in task.continues)
        )
        ticket = Ticket(
            Kind.TASK,
            objective,
            origin_of("task", task.origin),
            agent=request.first_agent,
            continues=continues,
            best_of=len(candidates) or None,
        )
        return enqueue(tx, store, project.name, request, ticket, task.scheduling)

    return await store.db.transaction(submit)


def _candidates(task: NewTask) -> tuple[str, ...]:
    named = (task.agent or "", *task.rivals)
    if not 1 <= task.best_of <= MOST_CANDIDATES:
        raise InvalidInput(f"A task can be the best of {MOST_CANDIDATES} at most, and 1 at least.")
    if len(named) > task.best_of:
        raise InvalidInput(f"{len(named)} agents are named, so make it the best of {len(named)}.")
    if task.judge and task.best_of == 1:
        raise InvalidInput("A judge has nothing to choose from unless it is the best of 2 or more.")
    return tuple(islice(cycle(named), task.best_of)) if task.best_of > 1 else ()


def why_in_turn(store: Store, item: WorkItem) -> str | None:
    """The limit that keeps a task's candidates from all working at once, if one does."""
    if not item.best_of:
        return None
    project = store.registry.current().get(item.project)
    limits = {f"parallel in {project.name}": project.at_once}
    if pool_among(item.run_on, project.run_on) is None:
        limits["max_running"] = Conditions.of(store).pacing.max_running
    name = min(limits, key=limits.__getitem__)
    if item.best_of <= limits[name]:
        return None
    return f"Its {item.best_of} candidates take turns, since {name} is {limits[name]}."


def continuable(tx: Tx, item_id: str, project: str) -> str:
    item = items.get(tx, item_id)
    if item.project != project:
        raise Refused(
            f"{item.id} belongs to {item.project}, so a task in {project} cannot continue it."
        )
    transitions.require(item, item.state.section is Section.OPEN, "--continues", "an open item")
    return item.id
