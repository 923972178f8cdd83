"""Whether every name in a template or a condition stands for something."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from jinja2 import TemplateSyntaxError

from engine.formations.workflows.language.definition import Snippet, Workflow
from engine.formations.workflows.language.faults import Flaw, unknown
from engine.formations.workflows.language.shape import fan_outs_by_branch, reach
from engine.formations.workflows.language.templates import references

_EVERYWHERE = ("vars", "outputs", "run")
_FOR_EACH_ITEM = ("item", "index")
_OF_THE_RUN = ("id", "project", "workflow")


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
