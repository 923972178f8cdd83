"""The nodes that give an output there and then, and so can also be branches.

An `emit` node's event begins work of its own, and cannot steer the item that emitted it. A `tool`
node's command is never a template, so a value can only reach it as text.
"""

from functools import partial
from pathlib import Path

from engine.core.recording import new_span_id
from engine.formations.emission import emit_root, require_readable, wire_name
from engine.formations.workflows.language.definition import Agent, Compute, Emit, Judge, Node, Tool
from engine.formations.workflows.language.templates import as_text, evaluate, fill, render
from engine.formations.workflows.nodes.prompted import run_agent_node, run_judge_node
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit
from engine.gateways.gates import bounded_view
from stores.database import Tx
from stores.disk.files import last_text
from stores.work import items
from stores.work.items import WorkItem
from stores.work.source import Source, SourceKind

MOST_GENERATIONS = 10
_MOST_OUTPUT = 64 * 1024
_LONGEST_VALUE = 120 * 1024  # Linux starts no program with a variable of 128 KiB.


async def run_emit_node(visit: Visit, node: Emit) -> NodeResult:
    from engine.formations import catalog  # Which imports this formation.

    step = visit.step
    project = render(node.project, visit.scope).strip() or step.item.project
    name, payload = wire_name(node.event, project), fill(node.payload, visit.scope)
    router = catalog.build_router(step.store)
    require_readable(router, name, payload)
    if catalog.is_work_root(name) and not catalog.is_routine(name):
        step.store.registry.current().get(project)
        if await step.read(partial(_generation, item=step.item)) >= MOST_GENERATIONS:
            raise NodeFailed(f"{MOST_GENERATIONS} items in a row have each started the next")
    cause = step.place.envelope
    envelope = cause.but(
        project=project,
        source=Source(kind=SourceKind.WORK_ITEM, ref=step.item.id),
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
