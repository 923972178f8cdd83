"""`router` nodes. One that picks a route names it in its output, and the walk takes that edge."""

from collections.abc import Collection, Sequence

from engine.formations.workflows import walk
from engine.formations.workflows.language.definition import Router
from engine.formations.workflows.nodes.choosing import ask_to_choose
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit


async def run_router_node(visit: Visit, node: Router) -> NodeResult:
    if not node.picks:
        return NodeResult({"ok": True}, "by condition")
    routes = {edge.to: edge.about for edge in walk.open_routes(visit.run, visit.name)}
    if not routes:
        raise NodeFailed("each of its edges has been taken its `max` times")
    if node.mode == "rotation":
        order = [edge.to for edge in walk.current(visit.run).edges_from(visit.name)]
        last = visit.run.frame.outputs.get(visit.name, {}).get("route")
        route, reason = next_in_turn(order, last, routes), "its turn"
    elif len(routes) == 1:
        route, reason = next(iter(routes)), "the only route left"
    else:
        route, reason = await ask_to_choose(visit, node, routes)
    summary = ": ".join(filter(None, [f"to {route}", reason]))
    return NodeResult({"ok": True, "route": route, "reason": reason}, summary)


def next_in_turn(order: Sequence[str], last: str | None, still_open: Collection[str]) -> str:
    after = order.index(last) + 1 if last in order else 0
    return next(route for route in (*order[after:], *order[:after]) if route in still_open)
