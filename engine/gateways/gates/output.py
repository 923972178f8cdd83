"""The part of a command's output that is small enough for an event and a prompt."""

from pathlib import Path

from engine.gateways.processes import Ending, Finished
from stores.files import last_text
from stores.text import shorten

_MOST_LINES = 200
_LONGEST_LINE = 500
_MOST_BYTES = 1 << 20


def bounded_view(finished: Finished) -> str:
    """Each stream is tailed apart, so a noisy one cannot push out the line that names the fault."""
    out, err = _last_lines(finished.stdout), _last_lines(finished.stderr)
    out = out[-max(_MOST_LINES // 2, _MOST_LINES - len(err)) :]
    err = err[-(_MOST_LINES - len(out)) :]
    lines = [*out, *(["--- stderr ---"] if out and err else []), *err]
    if finished.exit.ending is not Ending.EXITED:
        lines.append(f"--- the command {finished.how_it_ended} ---")
    return "\n".join(shorten(line, _LONGEST_LINE) for line in lines)


def _last_lines(path: Path) -> list[str]:
    return last_text(path, _MOST_BYTES).splitlines()[-_MOST_LINES:]
