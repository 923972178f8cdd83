"""Whether a workflow makes sense.

Every node is reached, every loop and every path ends, and every name in a template or a condition
stands for something.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from jinja2 import TemplateSyntaxError

from engine.formations.workflows.language import branches
from engine.formations.workflows.language.branches import links_of, main_line, reach
from engine.formations.workflows.language.definition import (
    ENDS,
    UNREAD,
    Gates,
    Router,
    Snippet,
    Wait,
    Workflow,
    snippets_in,
)
from engine.formations.workflows.language.event_filter import EVENT_FACTS
from engine.formations.workflows.language.on import On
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


def unknown_nodes(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    """`names` has those of the nodes that could not be read, too."""
    if workflow.start not in (*names, UNREAD):
        yield Flaw(("start",), unknown("node", workflow.start, names))
    for number, edge in enumerate(workflow.edges):
        if edge.source in ENDS:
            yield Flaw(("edges", number, "from"), f"no edge can leave '{edge.source}'")
        elif edge.source not in (*names, UNREAD):
            yield Flaw(("edges", number, "from"), unknown("node", edge.source, names))
        if edge.to not in (*names, *workflow.ends, UNREAD):
            yield Flaw(("edges", number, "to"), unknown("node", edge.to, [*names, *workflow.ends]))
    for name, fan_out in workflow.fan_outs.items():
        for member in fan_out.members:
            if member not in names:
                key = "each" if fan_out.each else "branches"
                yield Flaw(("nodes", name, key), unknown("node", member, names))


def path_flaws(workflow: Workflow, names: Collection[str]) -> Iterator[Flaw]:
    links, walked, owners = links_of(workflow), main_line(workflow), branches.owners(workflow)
    run = walked | {name for name, fan_outs in owners.items() if walked.intersection(fan_outs)}
    # An edge to an unknown node is a fault already, so it passes for a way out.
    exits = {to for _, to in links if to not in names}
    can_end = reach([(to, source) for source, to in links], exits)
    followed = walked | {to for source, to in links if source in run}
    for name in names:
        at, edges = ("nodes", name), workflow.edges_from(name)
        if name not in run and workflow.start in names:
            yield Flaw(at, f"node '{name}' is unreachable from '{workflow.start}'")
        if not edges and (name in followed or isinstance(workflow.nodes.get(name), Router)):
            yield Flaw(at, f"node '{name}' is a dead end: no edge leaves it")
        elif edges and name not in can_end:
            yield Flaw(at, f"node '{name}' is a dead end: no path leads to done or fail")
    for number, edge in enumerate(workflow.edges):
        in_a_branch = edge.source in owners and edge.source not in walked
        if in_a_branch and edge.to not in ENDS and edge.to in (*walked, *workflow.ends):
            advice = "end it at done or fail, and the run goes on from its fan_out"
            yield Flaw(("edges", number), f"'{edge.source}' is in a branch: {advice}")
    yield from _edges_out_of_use(workflow)
    yield from _unbounded_cycles(workflow)


def _edges_out_of_use(workflow: Workflow) -> Iterator[Flaw]:
    decided, routes = set(), Counter[tuple[str, str]]()
    for number, edge in enumerate(workflow.edges):
        at, node = ("edges", number), workflow.nodes.get(edge.source)
        routes[edge.source, edge.to] += 1
        if isinstance(node, Router) and node.picks:
            if edge.when:
                cause = f"'{edge.source}' routes by {node.mode}"
                yield Flaw((*at, "when"), f"{cause}, so its edges take no `when`")
            elif routes[edge.source, edge.to] > 1:
                yield Flaw(at, f"'{edge.source}' has a route to '{edge.to}' already")
        elif edge.source in decided:
            cause = f"an earlier one from '{edge.source}' always matches"
            yield Flaw(at, f"this edge is never taken: {cause}")
        # The edges of a node that could not be read may be a router's.
        elif node and edge.when is None and edge.max is None:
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
        for member, node in branches.nodes_in(workflow, fan_out.members).items():
            if not node.CAN_BRANCH:
                yield Flaw(at, f"'{member}' is a {node.type} node, which cannot be a branch")
            elif isinstance(node, Gates) and not workflow.worktree:
                yield Flaw(at, f"'{member}' runs the gates in a branch: set `worktree: true`")
        if fan_out.combine == "merge" and not workflow.worktree:
            yield Flaw(("nodes", name, "combine"), "nothing is merged without `worktree: true`")


@dataclass(frozen=True)
class _Scope:
    workflow: Workflow
    names: Collection[str]
    earlier: Collection[str]
    """The nodes that may have given an output by then."""
    extra: tuple[str, ...] = ()
    """The names that only this place has."""
    usual: tuple[str, ...] = _EVERYWHERE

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
        roots = (*self.usual, *self.extra)
        if root not in roots:
            return unknown("name", root, roots)
        if root == "event" and name not in (None, *EVENT_FACTS):
            return unknown("fact of the event", str(name), EVENT_FACTS)
        if name is None or root in self.extra:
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
    links, walked, owners = links_of(workflow), main_line(workflow), branches.owners(workflow)
    back = [(to, source) for source, to in links]

    @cache
    def up_to(*nodes: str) -> set[str]:
        found = reach(back, nodes)
        return found | {branch for branch, fan_outs in owners.items() if found & {*fan_outs}}

    def scope_at(name: str, *, after: bool) -> _Scope:
        fan_outs = () if after and name in walked else owners.get(name, ())
        places = {name, *fan_outs}
        earlier = up_to(*(source for source, to in links if to in places), *[name] * after)
        per_item = any(workflow.fan_outs[owner].each for owner in fan_outs)
        # One that is never reached has that fault, and needs no more.
        return _Scope(
            workflow, names, earlier if places & walked else names, _FOR_EACH_ITEM * per_item
        )

    for name, node in workflow.nodes.items():
        scope = scope_at(name, after=False)
        for snippet in node.snippets():
            here = scope
            if isinstance(node, Wait) and snippet.at == ("when",):
                here = replace(scope, extra=(*scope.extra, "event"))
            elif snippet.at == ("score",):
                here = replace(scope_at(name, after=True), extra=("result", *_FOR_EACH_ITEM))
            yield from here.flaws(("nodes", name), snippet)
    for number, edge in enumerate(workflow.edges):
        if edge.when:
            condition = Snippet(("when",), edge.when, True)
            yield from scope_at(edge.source, after=True).flaws(("edges", number), condition)


def trigger_flaws(workflow: Workflow, at: tuple[str | int, ...], on: On) -> Iterator[Flaw]:
    """There is no run yet, so its templates have only the event."""
    scope = _Scope(workflow, (), (), extra=("event",), usual=())
    for name in (it for it in on.vars if it not in workflow.vars):
        yield Flaw((*at, "vars", name), unknown("variable", name, workflow.vars))
    for snippet in (
        *snippets_in(("when",), on.when, True),
        *snippets_in(("vars",), on.vars, False),
    ):
        yield from scope.flaws(at, snippet)
