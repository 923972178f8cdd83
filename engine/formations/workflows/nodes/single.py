"""The nodes that give an output there and then, and so can also be branches."""

from engine.formations.workflows.language.definition import Agent, Compute, Emit, Judge, Node, Tool
from engine.formations.workflows.language.templates import as_text, evaluate
from engine.formations.workflows.nodes.emit import run_emit_node
from engine.formations.workflows.nodes.prompted import run_agent_node, run_judge_node
from engine.formations.workflows.nodes.tool import run_tool_node
from engine.formations.workflows.nodes.visit import Result, Visit


async def perform(visit: Visit, node: Node) -> Result:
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
    return Result({"ok": True} | values, as_text(values))
