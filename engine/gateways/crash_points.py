"""Named instants at which a test can have the engine killed.

FOUNDRY_CRASH_LOG names a file that every point passed is appended to. FOUNDRY_CRASH_AT names a
file of points, one to a line: on reaching any of them the engine kills itself outright.
"""

import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_scope: ContextVar[tuple[str, Counter[str]] | None] = ContextVar("crash_scope", default=None)


@contextmanager
def crash_scope(name: str) -> Iterator[None]:
    """Points are numbered within their scope, so a replay gives them the same names."""
    outer = _scope.get()
    token = _scope.set((f"{outer[0]}/{name}" if outer else name, Counter()))
    try:
        yield
    finally:
        _scope.reset(token)


def crash_point(name: str) -> None:
    log, scope = os.environ.get("FOUNDRY_CRASH_LOG"), _scope.get()
    if not log or scope is None:
        return
    prefix, passed = scope
    passed[name] += 1
    point = f"{prefix}/{name} #{passed[name]}"
    with open(log, "a") as file:
        file.write(point + "\n")
    fatal = os.environ.get("FOUNDRY_CRASH_AT")
    if fatal and point in Path(fatal).read_text().splitlines():
        os.kill(os.getpid(), signal.SIGKILL)
