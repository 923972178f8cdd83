"""Which git is installed."""

import re
import subprocess
from contextlib import suppress

from engine.gateways.environment import child_environment
from stores.errors import FoundryError

OLDEST = (2, 31)
"""An older git ignores GIT_CONFIG_COUNT, by which an agent's pushes are blocked."""


def require_supported_git() -> tuple[int, ...]:
    """Blocking. Returns its version."""
    said = b""
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.check_output(["git", "--version"], env=child_environment(), timeout=30)
    version = tuple(map(int, re.findall(rb"\d+", said)[:3]))
    if version < OLDEST:
        found = f"this is {dotted(version)}" if version else "none is on PATH"
        raise FoundryError(f"Foundry needs git {dotted(OLDEST)} or later, and {found}.")
    return version


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
