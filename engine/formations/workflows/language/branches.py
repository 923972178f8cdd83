"""Which nodes make up each branch of a fan-out, and which branches need a worktree. Pure.

A branch is the node that its fan-out names, and all that the edges lead to from there. A node that
the run also reaches by itself is a branch of one, since its edges are the run's.
"""

from collections import defaultdict
from collections.abc import Iterable

from engine.formations.workflows.language.definition import FanOut, Gates, Node, Workflow


def reach(links: Iterable[tuple[str, str]], starts: Iterable[str]) -> set[str]:
    successors = defaultdict(list)
    for source, target in links:
        successors[source].append(target)
    found = set(frontier := list(starts))
    while frontier:
        new = set(successors[frontier.pop()]) - found
        found |= new
        frontier += new
    return found


def links_of(workflow: Workflow) -> list[tuple[str, str]]:
    return [(edge.source, edge.to) for edge in workflow.edges]


def main_line(workflow: Workflow) -> set[str]:
    """The nodes that the run reaches by its edges."""
    return reach(links_of(workflow), [workflow.start])


def is_unavoidable(workflow: Workflow, name: str) -> bool:
    """No path leads to `done` but through that node."""
    others = (link for link in links_of(workflow) if link[0] != name)
    return "done" not in reach(others, [workflow.start])


def is_long(workflow: Workflow, head: str) -> bool:
    """The branch follows edges, to `done` or `fail`."""
    return bool(workflow.edges_from(head)) and head not in main_line(workflow)


def body(workflow: Workflow, head: str) -> list[str]:
    """The head, then the rest in the file's order."""
    if not is_long(workflow, head):
        return [head]
    outside = {*main_line(workflow), *workflow.ends}
    inside = [link for link in links_of(workflow) if link[1] not in outside]
    found = reach(inside, [head])
    return list(
        dict.fromkeys([head, *(it for it in workflow.nodes if it in found), *sorted(found)])
    )


def nodes_in(workflow: Workflow, heads: Iterable[str]) -> dict[str, Node]:
    names = (name for head in heads for name in body(workflow, head))
    return {name: workflow.nodes[name] for name in names if name in workflow.nodes}


def owners(workflow: Workflow) -> dict[str, list[str]]:
    """By node, the fan-outs whose branches it is in."""
    found = defaultdict(list)
    for name, fan_out in workflow.fan_outs.items():
        for member in {it for head in fan_out.members for it in body(workflow, head)}:
            found[member].append(name)
    return dict(found)


def editors(workflow: Workflow, fan_out: FanOut) -> list[str]:
    """The heads of the branches that edit."""

    def edits(head: str) -> bool:
        return any(it.will_edit(as_branch=True) for it in nodes_in(workflow, [head]).values())

    return list(filter(edits, fan_out.members)) if workflow.worktree else []


def apart(workflow: Workflow, fan_out: FanOut) -> list[str]:
    """The heads of the branches that get a worktree each. A lone editing node needs none."""
    found = editors(workflow, fan_out)
    if len(found) == 1 and not (fan_out.each or fan_out.combine or is_long(workflow, found[0])):
        return found if isinstance(workflow.nodes[found[0]], Gates) else []
    return found
