"""Running a command on another host, with the owner's own SSH configuration."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from engine.gateways.environment import child_environment
from engine.gateways.processes import Command

# Nobody is there to answer a prompt, or to notice that a link has gone dead.
_UNATTENDED = ("BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=30", "RequestTTY=no")


def ssh_command(host: str, argv: Sequence[str], stdin: Path, timeout: float) -> Command:
    return Command(
        argv=["ssh", *(f"-o{option}" for option in _UNATTENDED), "--", host, shlex.join(argv)],
        cwd=stdin.parent,
        env=child_environment(),
        timeout=timeout,
        stdin=stdin,
    )
