"""The shell that gates, fixes and setup commands run in."""

from pathlib import Path

from engine.gateways.environment import child_environment, gate_timeout_scale
from engine.gateways.processes import LOG, Command

_DEFAULT_TIMEOUT_SECONDS = 600


def scaled(seconds: float) -> float:
    return seconds * gate_timeout_scale()


def shell_command(script: str, cwd: Path, item_id: str, timeout: float | None) -> Command:
    return Command(
        argv=["/bin/sh", "-c", script],
        cwd=cwd,
        # A gate runs code that an agent wrote, so it is refused the owner's controls too.
        env={**child_environment(), "FOUNDRY_WORK_ITEM": item_id},
        timeout=scaled(timeout or _DEFAULT_TIMEOUT_SECONDS),
        stdout_limit=LOG,
    )
