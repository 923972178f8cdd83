"""An agent needs to be told what a project is for."""

import re
from collections.abc import Callable
from contextlib import suppress

from engine.change.payloads import CharterCheckCompleted
from engine.change.requests import RunRequested
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.gateways.git import Repository
from stores.formats import limits

GUIDANCE = (
    "The project has no charter. Commit a README.md or CHARTER.md of at least 100 bytes"
    " that says what it is for."
)
_SECTION = re.compile(r"^## Project Charter[^\n]*\n(.*?)(?=^##? |\Z)", re.M | re.S | re.I)


def _says_enough(text: str) -> bool:
    return len(text.strip().encode()) >= 100


def _describes_package(text: str) -> bool:
    with suppress(ValueError, AttributeError):
        return bool(limits.load_json(text).get("description", "").strip())
    return False


_SOURCES: dict[str, Callable[[str], bool]] = {
    "charter.md": _says_enough,
    "readme.md": _says_enough,
    "readme.rst": _says_enough,
    "readme.txt": _says_enough,
    "readme": _says_enough,
    "claude.md": lambda text: any(map(_says_enough, _SECTION.findall(text))),
    "cargo.toml": lambda text: "[package]" in text and "description" in text,
    "package.json": _describes_package,
}


async def charter_sources(repository: Repository, commit: str) -> tuple[str, ...]:
    found = []
    for name in await repository.git.read_list("ls-tree", "-z", "--name-only", commit):
        if is_charter := _SOURCES.get(name.lower()):
            content = await repository.file_at(commit, name) or b""
            found += [name] if is_charter(content.decode("utf-8-sig", errors="replace")) else []
    return tuple(found)


class CheckCharter(Observer[RunRequested]):
    name = "Check Charter"
    needs_item = True

    def accepts(self, payload: RunRequested) -> bool:
        return not payload.delegates

    async def run(self, payload: RunRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        sources = await charter_sources(space.repository, space.run.base)
        checked = CharterCheckCompleted(
            workflow=payload.workflow,
            success=bool(sources),
            sources=sources,
            guidance="" if sources else GUIDANCE,
        )
        return Outcome(", ".join(sources) or GUIDANCE, [checked], success=checked.success)
