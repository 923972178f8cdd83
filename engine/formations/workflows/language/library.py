"""Finding a workflow by name, together with those that it nests."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.formations.workflows.language.checks import (
    Flaw,
    InvalidWorkflow,
    WorkflowFault,
    unknown,
)
from engine.formations.workflows.language.definition import Nested, Workflow
from engine.formations.workflows.language.reading import ParsedWorkflow, read
from stores.errors import NotFound, SettingsError
from stores.formats import yaml
from stores.home import Home
from stores.work.workflow_runs import WorkflowFile

EXAMPLES = Path(__file__).parents[1] / "examples"
MOST_NESTING = 5
_SUFFIXES = (".yaml", ".yml")


def by_name(home: Home) -> dict[str, Path]:
    """One in the home hides the example of the same name."""
    return {
        path.stem.lower(): path
        for folder in (EXAMPLES, home.workflows)
        for path in sorted(folder.glob("[!.]*"), reverse=True)
        if path.suffix.lower() in _SUFFIXES
    }


def locate(home: Home, file_or_name: str, beside: Path) -> Path:
    """A relative path is taken from the folder `beside`."""
    named, wanted = by_name(home), file_or_name.strip()
    is_path = "/" in wanted or wanted.lower().endswith(_SUFFIXES)
    if not is_path and wanted.lower() in named:
        return named[wanted.lower()]
    for folder in (beside, home.workflows):
        if (path := folder / Path(wanted).expanduser()).is_file():
            return path.resolve()
    if is_path:
        raise NotFound(f"There is no workflow file at {beside / Path(wanted).expanduser()}.")
    raise NotFound.among("workflow", wanted, named, "`foundry workflow list` shows them.")


def load(home: Home, path: Path) -> tuple[WorkflowFile, ...]:
    """The file, then all that it nests. Raises InvalidWorkflow with the faults of every one."""
    loader = _Loader(home)
    loader.visit([path.resolve()])
    if loader.faults:
        faults = dict.fromkeys(loader.faults)
        raise InvalidWorkflow(sorted(faults, key=lambda fault: (fault.file, fault.line)))
    return tuple(reversed(loader.files.values()))


class _Loader:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._readings: dict[tuple[Path, int], ParsedWorkflow | None] = {}
        self.files: dict[Path, WorkflowFile] = {}
        self.faults: list[WorkflowFault] = []

    def visit(self, trail: Sequence[Path]) -> ParsedWorkflow | None:
        """Once for each depth that a file is met at, however many nodes name it."""
        key = (trail[-1], len(trail))
        if key not in self._readings:
            self._readings[key] = self._read(trail)
        return self._readings[key]

    def _read(self, trail: Sequence[Path]) -> ParsedWorkflow | None:
        path, calls = trail[-1], dict[str, Path]()
        try:
            reading = read(path, yaml.read_text(path))
        except SettingsError as error:
            said = (error.line, error.cause) if isinstance(error, yaml.YamlError) else (1, error)
            self.faults.append(WorkflowFault(file=path, line=said[0], message=str(said[1])))
            return None
        flaws = list(reading.flaws)
        for name, node in reading.workflow.nodes.items():
            if isinstance(node, Nested):
                try:
                    calls[node.workflow] = locate(self._home, node.workflow, path.parent).resolve()
                except NotFound as error:
                    flaws.append(Flaw(("nodes", name, "workflow"), str(error)))
                else:
                    flaws += self._nest(reading.workflow, name, [*trail, calls[node.workflow]])
        self.faults += map(reading.fault, flaws)
        self.files[path] = WorkflowFile(path=path, text=reading.text, calls=calls)
        return reading

    def _nest(self, outer: Workflow, name: str, trail: Sequence[Path]) -> Iterator[Flaw]:
        node, at = outer.nodes[name], ("nodes", name, "workflow")
        assert isinstance(node, Nested)
        if trail[-1] in trail[:-1]:
            yield Flaw(at, f"a workflow cannot nest itself: {' -> '.join(p.stem for p in trail)}")
        elif len(trail) > MOST_NESTING:
            yield Flaw(at, f"workflows are nested more than {MOST_NESTING} deep")
        elif reading := self.visit(trail):
            inner = reading.workflow
            if inner.worktree and not outer.worktree:
                yield Flaw(at, f"'{inner.name}' edits, so this one needs `worktree: true` too")
            for key in node.vars.keys() - inner.vars.keys():
                yield Flaw(("nodes", name, "vars", key), unknown("variable", key, inner.vars))
            for key, default in inner.vars.items():
                if default is None and key not in node.vars:
                    yield Flaw(("nodes", name, "vars"), f"'{inner.name}' needs a value for '{key}'")
