"""A shell or an editor on an item's work, for the command line and the control centre alike."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from engine.control import Store
from engine.control.work import by_hand
from engine.control.work.by_hand import Joined, Workplace
from foundry_tui import programs
from foundry_tui.programs import Program
from stores.errors import Refused
from stores.text import counted

Runner: TypeAlias = Callable[[Program], Awaitable[int]]


async def shell_on(store: Store, item_id: str, run: Runner) -> str | None:
    """Returns what to tell the owner."""

    async def visit(place: Workplace) -> None:
        await run(programs.shell(place.folder, _greeting(place)))

    return _outcome(await by_hand.work_in(store, item_id, visit))


async def editor_on(
    store: Store, item_id: str, path: str, line: int | None, run: Runner
) -> str | None:
    """`path` is from the top of the repository. Returns what to tell the owner."""
    codes = []

    async def visit(place: Workplace) -> None:
        codes.append(await run(programs.editor(place.file(path), line, place.folder)))

    said = _outcome(await by_hand.work_in(store, item_id, visit, editing=True))
    if any(codes):  # What it had saved by then has joined the work all the same.
        raise Refused(f"{programs.editor_name()} exited with code {codes[0]}. {said}")
    return said


def _greeting(place: Workplace) -> str:
    lines = [f"A shell in {place.folder}. Leave it to return to Foundry."]
    if place.joins:
        lines.append("What you change here joins the work, whether or not you commit it.")
    else:
        lines.append("This is the agent's own worktree, so what you change may be discarded.")
    if place.setup_command:
        lines.append(f"The project's setup command has not been run here: {place.setup_command}")
    return "\n".join(lines)


def _outcome(joined: Joined | None) -> str | None:
    if joined is None:
        return None
    said = "The work is as the agent left it."
    if joined.changed:
        files = counted(len(joined.changed), "file")
        said = f"The work has your changes to {files}. Its gates run again before it lands."
    if joined.unsaved:
        said += f" Changes to the repository in {', '.join(joined.unsaved)} cannot land."
    return said
