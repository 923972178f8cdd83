"""Running a command on another host, with the owner's own SSH configuration."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.environment import child_environment
from engine.gateways.processes import Command

# Nobody is there to answer a prompt, or to notice that a link has gone dead.
_UNATTENDED = ("BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=30", "RequestTTY=no")


def host_behind(alias: str) -> str:
    """Blocking. The name that the owner's configuration has for it. Nothing is contacted."""
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["ssh", "-G", "-oCanonicalizeHostname=no", "--", alias]
        done = subprocess.run(
            asked, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=5
        )
        if named := re.search(r"^hostname ([\w.-]+\.[a-z][\w-]*)$", done.stdout, re.MULTILINE):
            return named[1]
    return alias


def ssh_command(host: str, argv: Sequence[str], stdin: Path, timeout: float) -> Command:
    return Command(
        argv=["ssh", *(f"-o{option}" for option in _UNATTENDED), "--", host, shlex.join(argv)],
        cwd=stdin.parent,
        env=child_environment(),
        timeout=timeout,
        stdin=stdin,
    )
