"""Whether a workflow makes sense.

Every node is reached, every loop and every path ends, and every name in a template or a condition
stands for something.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from jinja2 import TemplateSyntaxError

from engine.formations.workflows.language.definition import ENDS, UNREAD, Snippet, Workflow
from engine.formations.workflows.language.templates import references
from stores.errors import InvalidInput
from stores.record import Record

_EVERYWHERE = ("vars", "outputs", "run")
_FOR_EACH_ITEM = ("item", "index")
_OF_THE_RUN = ("id", "project", "workflow")


class Flaw(NamedTuple):
    """A fault, before its place in the document is turned into a line."""

    at: tuple[str | int, ...]
    message: str
    line_within: int = 0
    """Counted from 1, in a value of several lines."""


class WorkflowFault(Record):
    file: Path
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class InvalidWorkflow(InvalidInput):
    def __init__(self, faults: Sequence[WorkflowFault]) -> None:
        super().__init__("\n".join(map(str, faults)))
        self.faults = faults


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    for nearest in get_close_matches(name.lower(), known, n=1):
        return f"unknown {kind} '{name}'; did you mean '{nearest}'?"
    choices = f"use one of: {', '.join(known[:12])}" if known else "there are none"
    return f"unknown {kind} '{name}'; {choices}"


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


def fan_outs_by_branch(workflow: Workflow) -> dict[str, list[str]]:
    owners = defaultdict(list)
    for name, fan_out in workflow.fan_outs.items():
        for member in fan_out.members:
            owners[member].append(name)
    return dict(owners)


def unknown_nodes(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    """`names` has those of the nodes that could not be read, too."""
    if workflow.start not in (*names, UNREAD):
        yield Flaw(("start",), unknown("node", workflow.start, names))
    for number, edge in enumerate(workflow.edges):
        if edge.source in ENDS:
            yield Flaw(("edges", number, "from"), f"no edge can leave '{edge.source}'")
        elif edge.source not in (*names, UNREAD):
            yield Flaw(("edges", number, "from"), unknown("node", edge.source, names))
        if edge.to not in (*names, *ENDS, UNREAD):
            yield Flaw(("edges", number, "to"), unknown("node", edge.to, [*names, *ENDS]))
    for name, fan_out in workflow.fan_outs.items():
        for member in fan_out.members:
            if member not in names:
                key = "each" if fan_out.each else "branches"
                yield Flaw(("nodes", name, key), unknown("node", member, names))


def path_flaws(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    branches = fan_outs_by_branch(workflow)
    links = [(edge.source, edge.to) for edge in workflow.edges]
    walked = reach(links, [workflow.start])
    run = walked | {name for name, owners in branches.items() if walked.intersection(owners)}
    # An edge to an unknown node is a fault already, so it passes for a way out.
    exits = {to for _, to in links if to not in names}
    can_end = reach([(to, source) for source, to in links], exits)
    for name in names:
        at, edges = ("nodes", name), workflow.edges_from(name)
        if name not in run and workflow.start in names:
            yield Flaw(at, f"node '{name}' is unreachable from '{workflow.start}'")
        if name in branches and name not in walked:
            continue
        if not edges and name in walked:
            yield Flaw(at, f"node '{name}' is a dead end: no edge leaves it")
        elif edges and name not in can_end:
            yield Flaw(at, f"node '{name}' is a dead end: no path leads to done or fail")
    yield from _edges_out_of_use(workflow, branches.keys() - walked)
    yield from _unbounded_cycles(workflow)


def _edges_out_of_use(workflow: Workflow, only_branches: Collection[str]) -> Iterator[Flaw]:
    decided = set()
    for number, edge in enumerate(workflow.edges):
        if edge.source in only_branches:
            cause = f"'{edge.source}' is a branch, and the run goes on from its fan_out"
            yield Flaw(("edges", number), f"this edge is never taken: {cause}")
        elif edge.source in decided:
            cause = f"an earlier one from '{edge.source}' always matches"
            yield Flaw(("edges", number), f"this edge is never taken: {cause}")
        elif edge.source != UNREAD and edge.when is None and edge.max is None:
            decided.add(edge.source)


def _unbounded_cycles(workflow: Workflow) -> Iterator[Flaw]:
    free = {(e.source, e.to): n for n, e in enumerate(workflow.edges) if e.max is None}
    free.pop((UNREAD, UNREAD), None)
    while cycle := _a_cycle(free):
        # The edge that is written last is the likeliest to be the one that goes back.
        back = max(pairwise(cycle), key=free.__getitem__)
        message = f"unbounded cycle {' -> '.join(cycle)}: give one of its edges a `max`"
        yield Flaw(("edges", free.pop(back)), message)


def _a_cycle(links: Mapping[tuple[str, str], int]) -> list[str]:
    sorter = TopologicalSorter[str]()
    for source, target in links:
        sorter.add(source)
        sorter.add(target, source)
    try:
        sorter.prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def editing_flaws(workflow: Workflow) -> Iterator[Flaw]:
    for name, node in workflow.nodes.items():
        said_so = "edits" in node.model_fields_set and node.will_edit(as_branch=True)
        if said_so and not workflow.worktree:
            yield Flaw(("nodes", name, "edits"), "edits are lost without `worktree: true`")
    for name, fan_out in workflow.fan_outs.items():
        at = ("nodes", name, "each" if fan_out.each else "branches")
        members = {each: workflow.nodes[each] for each in fan_out.members if each in workflow.nodes}
        for member, node in members.items():
            if not node.CAN_BRANCH:
                yield Flaw(at, f"'{member}' is a {node.type} node, which cannot be a branch")
        editors = [member for member, node in members.items() if node.will_edit(as_branch=True)]
        if workflow.worktree and len(editors) > (0 if fan_out.each else 1):
            who = f"{editors[0]} for every item" if fan_out.each else " and ".join(editors)
            yield Flaw(at, f"at most one branch may edit, not {who}. Set `edits: false`")


@dataclass(frozen=True)
class _Scope:
    workflow: Workflow
    names: Collection[str]
    earlier: Collection[str]
    """The nodes that may have given an output by then."""
    per_item: bool = False

    def flaws(self, part: tuple[str | int, ...], snippet: Snippet) -> Iterator[Flaw]:
        at = (*part, *snippet.at)
        try:
            for line, path in references(snippet.text, snippet.is_expression):
                if message := self._fault(*path[:3]):
                    yield Flaw(at, message, line)
        except TemplateSyntaxError as error:
            yield Flaw(at, f"{snippet.at[0]}: {error.message}", error.lineno)
        except (RecursionError, SyntaxError, MemoryError):  # From Python's own compiler.
            yield Flaw(at, f"{snippet.at[0]}: nested too deeply")

    def _fault(self, root: str, name: str | None = None, field: str | None = None) -> str | None:
        roots = (*_EVERYWHERE, *(_FOR_EACH_ITEM if self.per_item else ()))
        if root not in roots:
            return unknown("name", root, roots)
        if name is None or root in _FOR_EACH_ITEM:
            return None
        kind, known = {
            "vars": ("variable", self.workflow.vars),
            "outputs": ("node", self.names),
            "run": ("fact of the run", _OF_THE_RUN),
        }[root]
        if name not in known:
            return unknown(kind, name, known)
        return self._output_fault(name, field) if root == "outputs" else None

    def _output_fault(self, name: str, field: str | None) -> str | None:
        node = self.workflow.nodes.get(name)
        if node and field and field not in node.gives:
            return unknown(f"output of '{name}':", field, node.gives)
        return None if name in self.earlier else f"'{name}' has no output yet: it never runs first"


def reference_flaws(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    links = [(edge.source, edge.to) for edge in workflow.edges]
    walked, owners = reach(links, [workflow.start]), fan_outs_by_branch(workflow)

    @cache
    def up_to(*nodes: str) -> set[str]:
        found = reach([(to, source) for source, to in links], nodes)
        return found | {branch for branch, fan_outs in owners.items() if found & {*fan_outs}}

    for name, node in workflow.nodes.items():
        places = {name, *owners.get(name, ())}
        before = up_to(*(source for source, to in links if to in places))
        per_item = any(workflow.fan_outs[owner].each for owner in owners.get(name, ()))
        # One that is never reached has that fault, and needs no more.
        scope = _Scope(workflow, names, before if places & walked else names, per_item)
        for snippet in node.snippets():
            yield from scope.flaws(("nodes", name), snippet)
    for number, edge in enumerate(workflow.edges):
        if edge.when:
            scope = _Scope(workflow, names, up_to(edge.source) if edge.source in walked else names)
            yield from scope.flaws(("edges", number), Snippet(("when",), edge.when, True))
