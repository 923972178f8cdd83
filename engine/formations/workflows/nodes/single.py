"""The nodes that give an output there and then, and so can also be branches.

An `emit` node's event begins work of its own, and cannot steer the item that emitted it. A `tool`
node's command is never a template, so a value can only reach it as text.
"""

from functools import partial
from pathlib import Path
from typing import cast

from engine.agents.answers import given_answer, without_nulls
from engine.agents.prompt import fence, load_prompt
from engine.agents.sessions import AgentStage
from engine.agents.supervising.supervision import Supervision, supervision_of
from engine.change.pipeline import Feedback
from engine.change.stages.execute import EXECUTION, agent_fault, execution_prompt
from engine.change.stages.review import diff_of
from engine.change.worktree.saving import save_work
from engine.core.recording import new_span_id
from engine.formations.emission import emit_root, require_readable, wire_name
from engine.formations.workflows.language.answer_schemas import mismatch
from engine.formations.workflows.language.definition import (
    Agent,
    Compute,
    Emit,
    Judge,
    Node,
    Prompted,
    Tool,
)
from engine.formations.workflows.language.templates import as_text, evaluate, fill, render
from engine.formations.workflows.nodes.equipping import run_equipped
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit
from engine.gateways.agents import Access, AgentResult, agent_for
from engine.gateways.gates import bounded_view
from stores.database import Tx
from stores.disk.files import last_text
from stores.record import Json
from stores.text import keep_end, shorten, storable
from stores.work import items
from stores.work.change_policy import Cause
from stores.work.items import WorkItem
from stores.work.source import Source, SourceKind

_OBJECTIVE = load_prompt(__file__, "objective.md")
_READING = load_prompt(__file__, "reading.md")
_MOST_TEXT = 100_000
_MOST_FEEDBACK = 8000
MOST_GENERATIONS = 10
_MOST_OUTPUT = 64 * 1024
_LONGEST_VALUE = 120 * 1024  # Linux starts no program with a variable of 128 KiB.


async def run_emit_node(visit: Visit, node: Emit) -> NodeResult:
    from engine.formations import catalog  # Which imports this formation.

    step = visit.step
    project = render(node.project, visit.scope).strip() or step.item.project
    name, payload = wire_name(node.event, project), fill(node.payload, visit.scope)
    if visit.space.is_confined and (loosening := {"confined", "unregistered"} & payload.keys()):
        raise NodeFailed(f"a confined project's workflow may not emit '{min(loosening)}'")
    router = catalog.build_router(step.store)
    require_readable(router, name, payload)
    if catalog.is_work_root(name) and not catalog.is_routine(name):
        step.store.registry.current().get(project)
        if await step.read(partial(_generation, item=step.item)) >= MOST_GENERATIONS:
            raise NodeFailed(f"{MOST_GENERATIONS} items in a row have each started the next")
    cause = step.place.envelope
    envelope = cause.but(
        project=project,
        source=Source.of_item(step.item.id),
        span_id=new_span_id(),
        parent_span_id=cause.span_id,
        gather_id=None,
    )
    emit = partial(emit_root, router=router, event_type=name, payload=payload, envelope=envelope)
    return NodeResult({"ok": True}, f"emitted {name}", changes=[emit])


def _generation(tx: Tx, item: WorkItem) -> int:
    """How many items led to this one with no person in between, counting itself."""
    source = item.source
    if item.resumes or source is None or source.kind is not SourceKind.WORK_ITEM:
        return 1
    parent = items.find(tx, source.ref)
    return 1 + (_generation(tx, parent) if parent else 0)


async def run_tool_node(visit: Visit, node: Tool) -> NodeResult:
    space, step = visit.space, visit.step
    values = {name: _passable(name, render(text, visit.scope)) for name, text in node.env.items()}
    timeout = node.timeout or space.project.timeout
    await step.say(f"{visit.path}: {node.command}")
    finished = await space.shell.run(f"tool{visit.label}", node.command, timeout, env=values)
    output = {
        "ok": finished.ok,
        "exit_code": -1 if finished.exit.code is None else finished.exit.code,
        "stdout": _printed(finished.stdout),
        "stderr": _printed(finished.stderr),
    }
    log = bounded_view(finished)
    last_line = "" if finished.ok or finished.exit.code is None else log.rpartition("\n")[2]
    summary = ": ".join(filter(None, [finished.how_it_ended, last_line]))
    asked = f"Run `{node.command}`, and keep what it changes, if anything." if visit.edits else ""
    return NodeResult(output, summary, log, asked=asked)


def _printed(path: Path) -> str:
    return last_text(path, _MOST_OUTPUT).rstrip("\r\n")


def _passable(name: str, value: str) -> str:
    if "\0" in value:
        raise NodeFailed(f"{name} holds a NUL, which no environment variable can")
    if len(value.encode()) > _LONGEST_VALUE:
        raise NodeFailed(f"{name} is over {_LONGEST_VALUE // 1024} KiB, too long to pass")
    return value


async def perform(visit: Visit, node: Node) -> NodeResult:
    match node:
        case Agent():
            return await run_agent_node(visit, node)
        case Judge():
            return await run_judge_node(visit, node)
        case Tool():
            return await run_tool_node(visit, node)
        case Emit():
            return await run_emit_node(visit, node)
    assert isinstance(node, Compute)
    values = {name: evaluate(text, visit.scope) for name, text in node.values.items()}
    return NodeResult({"ok": True} | values, as_text(values))


async def run_agent_node(visit: Visit, node: Agent) -> NodeResult:
    asked = render(node.prompt, visit.scope)
    if not visit.edits:
        result = await _read(visit, node, asked, "answer", node.answer)
        text = shorten(storable(result.text), _MOST_TEXT)
        output = _typed(result, node.answer, "the agent") | {"text": text, "changed": False}
        return NodeResult(output, text or "said nothing", text)
    space, provider = visit.space, _provider(visit, node)
    prompt = await execution_prompt(space, _objective(visit, asked), _feedback(visit))
    stage = AgentStage(EXECUTION.name, Access.FULL, node.tier, node.effort, node.answer)
    overseer = _supervision(visit, node, asked)
    result = await run_equipped(visit, node, provider, stage, prompt, overseer)
    saved, tree_of = await save_work(space), space.repository.tree_of
    changed = await tree_of(saved.commit) != await tree_of(space.commit)
    if fault := agent_fault(provider, result, changed):
        raise NodeFailed(fault)
    text = shorten(storable(result.text), _MOST_TEXT)
    summary = "made changes" if changed else "changed nothing"
    output = _typed(result, node.answer, "the agent") | {"text": text, "changed": changed}
    return NodeResult(output, summary, text, asked=asked, account=keep_end(text, 4000))


async def run_judge_node(visit: Visit, node: Judge) -> NodeResult:
    result = await _read(visit, node, render(node.prompt, visit.scope), "judge", node.answer)
    answer = _fitting(result, node.answer, "the judge")
    return NodeResult(_typed(result, node.answer, "the judge"), as_text(answer), result.text)


def _typed(result: AgentResult, schema: Json | None, who: str) -> Json:
    if schema is None:
        return {"ok": True}
    return dict.fromkeys(schema["properties"]) | {"ok": True} | _fitting(result, schema, who)


def _fitting(result: AgentResult, schema: Json, who: str) -> Json:
    answer = given_answer(result, who)
    if mismatch(schema, answer):
        answer = cast(Json, without_nulls(answer))
    if fault := mismatch(schema, answer):
        raise NodeFailed(f"{who}'s answer does not fit its schema: {shorten(fault, 300)}")
    return answer


async def _read(
    visit: Visit, node: Prompted, asked: str, name: str, schema: Json | None = None
) -> AgentResult:
    space, provider = visit.space, _provider(visit, node)
    diff = (await diff_of(space, visit.label)).text if space.run.has_work else ""
    prompt = _READING.render(
        workflow=visit.run.frame.name,
        run=space.run,
        objective=_objective(visit, asked),
        diff=diff,
        fence=fence(visit.step.key),
    )
    stage = AgentStage(name, Access.READ_ONLY, node.tier, node.effort, schema)
    overseer = _supervision(visit, node, asked) if isinstance(node, Agent) else None
    result = await run_equipped(visit, node, provider, stage, prompt, overseer)
    if result.failure:
        raise NodeFailed(agent_fault(provider, result, changed=False))
    return result


def _supervision(visit: Visit, node: Agent, asked: str) -> Supervision | None:
    """A node that edits has its project's, unless it says otherwise."""
    project, supervisor, repeats = visit.space.project, node.supervisor, node.notice_repeats
    if visit.edits:
        supervisor = supervisor or project.supervisor
        repeats = project.notice_repeats if repeats is None else repeats
    return supervision_of(visit.step, visit.path + visit.label, asked, supervisor, repeats)


def _provider(visit: Visit, node: Prompted) -> str:
    name = render(node.provider, visit.scope).strip().lower() or visit.space.provider
    agent_for(name, visit.step.store.agents.current()).require_usable(visit.space.pool)
    return name


def _objective(visit: Visit, asked: str) -> str:
    if not asked.strip():
        raise NodeFailed("its prompt is blank. Is a --var missing?")
    base = visit.space.run.base if visit.space.run.has_work else None
    return _OBJECTIVE.render(prompt=asked, guidance=visit.run.guidance, base=base).strip()


def _feedback(visit: Visit) -> Feedback | None:
    """An agent that a loop sends back is shown the output that sent it."""
    frame = visit.run.frame
    if not frame.nodes[visit.name].visits or frame.came_from not in frame.outputs:
        return None
    said = (
        f"{key}: {keep_end(as_text(value), _MOST_FEEDBACK)}"
        for key, value in frame.outputs[frame.came_from].items()
        if value not in ("", None)
    )
    summary = f"The step '{frame.came_from}' sent it back"
    return Feedback(Cause.REVIEW, summary, "\n".join([f"{summary}, with this output:", "", *said]))
