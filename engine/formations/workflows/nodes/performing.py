"""Running any node that can be in a branch."""

from engine.formations.workflows.language.definition import Gates, Node, Router, Wait
from engine.formations.workflows.nodes import single
from engine.formations.workflows.nodes.gates import run_gates_node
from engine.formations.workflows.nodes.router import run_router_node
from engine.formations.workflows.nodes.visit import NodeResult, Visit
from engine.formations.workflows.nodes.wait import run_wait_node


async def perform(visit: Visit, node: Node) -> NodeResult:
    match node:
        case Gates():
            return await run_gates_node(visit)
        case Router():
            return await run_router_node(visit, node)
        case Wait():
            return await run_wait_node(visit, node)
    return await single.perform(visit, node)
