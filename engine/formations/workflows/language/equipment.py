"""Whether an agent's tools, servers and session make sense, as far as the file alone can tell."""

from collections.abc import Collection, Iterator

from engine.formations.workflows.language.branches import links_of, owners, reach
from engine.formations.workflows.language.checks import Flaw, unknown
from engine.formations.workflows.language.definition import Prompted, Workflow
from stores.settings.mcp_servers import BuiltInTool


def prompted(workflow: Workflow) -> dict[str, Prompted]:
    return {name: node for name, node in workflow.nodes.items() if isinstance(node, Prompted)}


def thread_of(workflow: Workflow, name: str) -> str | None:
    """The node that began the conversation which this one is part of, if any is continued."""
    earlier = {each: node.session for each, node in prompted(workflow).items() if node.session}
    if name not in earlier and name not in earlier.values():
        return None
    trail = [name]
    while (before := earlier.get(trail[-1])) and before not in trail:
        trail.append(before)
    # Nodes that continue each other must agree on a name.
    return min(trail[trail.index(before) :]) if before else trail[-1]


def equipment_flaws(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    for name, node in prompted(workflow).items():
        yield from _tool_flaws(name, node)
        if node.session and (fault := _session_fault(workflow, names, name, node.session)):
            yield Flaw(("nodes", name, "session"), fault)


def _tool_flaws(name: str, node: Prompted) -> Iterator[Flaw]:
    servers = node.mcp_servers or ()
    for key in ("allowed_tools", "denied_tools"):
        for number, tool in enumerate(getattr(node, key) or ()):
            owner = tool.partition("/")[0]
            if "/" in tool and owner not in servers:
                yield Flaw(("nodes", name, key, number), f"'{owner}' is not in its `mcp_servers`")
            elif owner not in (known := (*BuiltInTool, *servers)):
                yield Flaw(("nodes", name, key, number), unknown("tool", tool, known))
    if node.allowed_tools is not None:
        allowed = {tool.partition("/")[0] for tool in node.allowed_tools}
        for server in (it for it in servers if it not in allowed):
            yield Flaw(("nodes", name, "allowed_tools"), f"it allows no tool of '{server}'")


def _session_fault(workflow: Workflow, names: Collection[str], name: str, of: str) -> str | None:
    if of not in names:
        return unknown("node", of, prompted(workflow))
    node, earlier = prompted(workflow)[name], workflow.nodes.get(of)
    if earlier is None:  # It has a fault of its own.
        return None
    if not (isinstance(earlier, Prompted) and earlier.asks_a_model):
        return f"'{of}' is a {earlier.type} node, which has no session"
    if branch := next((it for it in (name, of) if it in owners(workflow)), None):
        return f"'{branch}' is a branch, and branches cannot share a session"
    if node.provider.strip().lower() != earlier.provider.strip().lower():
        return f"only the provider of '{of}' can continue its session. Give both the same"
    if name not in reach(links_of(workflow), [edge.to for edge in workflow.edges_from(of)]):
        return f"'{of}' has no session yet: it never runs first"
    return None
