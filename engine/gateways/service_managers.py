"""Describing a lasting program to systemd or launchd."""

import os
import plistlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stores.record import Record

_RESTART_SECONDS = 10
_LABEL = "local.foundry"


@dataclass(frozen=True)
class Program:
    argv: Sequence[str]
    env: Mapping[str, str]
    log: Path
    """For a manager that keeps no journal."""


class Service(Record):
    manager: str
    path: Path
    content: str
    start_with: tuple[str, ...]
    """Shell commands that start it, or restart it on this definition."""


def systemd(program: Program) -> Service:
    # systemd refuses an executable with a quote in its path, and takes anything as an argument.
    argv = ("/bin/sh", "-c", 'exec "$@"', "foundry", *program.argv)
    lines = [
        "[Unit]",
        "Description=Foundry engine",
        "",
        "[Service]",
        "ExecStart=" + " ".join(_quoted(word.replace("$", "$$")) for word in argv),
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in program.env.items()),
        "Restart=always",
        f"RestartSec={_RESTART_SECONDS}",
        "# Agents outlive the engine, and the next engine adopts them.",
        "KillMode=process",
        "# A build that runs out of memory is no reason to stop the engine.",
        "OOMPolicy=continue",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Service(
        manager="systemd",
        path=config / "systemd/user/foundry.service",
        content="\n".join(lines) + "\n",
        start_with=(
            "loginctl enable-linger",
            "systemctl --user daemon-reload",
            "systemctl --user enable foundry",
            "systemctl --user restart foundry",
        ),
    )


def _quoted(text: str) -> str:
    """One word in systemd.syntax(7), with no specifier in it."""
    escaped = (f"\\x{ord(c):02x}" if c < " " else f"\\{c}" if c in '"\\' else c for c in text)
    return '"' + "".join(escaped).replace("%", "%%") + '"'


def launchd(program: Program) -> Service:
    job = {
        "Label": _LABEL,
        "ProgramArguments": list(program.argv),
        "EnvironmentVariables": dict(program.env),
        "KeepAlive": True,
        "ThrottleInterval": _RESTART_SECONDS,
        "AbandonProcessGroup": True,
        "StandardOutPath": str(program.log),
        "StandardErrorPath": str(program.log),
    }
    path, domain = Path.home() / f"Library/LaunchAgents/{_LABEL}.plist", f"gui/{os.getuid()}"
    return Service(
        manager="launchd",
        path=path,
        content=plistlib.dumps(job).decode(),
        start_with=(
            f"launchctl bootout {domain}/{_LABEL} 2>/dev/null",
            f"launchctl bootstrap {domain} {shlex.quote(str(path))}",
        ),
    )
