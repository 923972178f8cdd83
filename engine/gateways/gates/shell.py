"""The shell that gates, fixes and setup commands run in."""

from pathlib import Path

from engine.gateways.environment import child_environment, number_from_environment
from engine.gateways.processes import LOG, Command

_DEFAULT_TIMEOUT_SECONDS = 600


def scaled(seconds: float) -> float:
    return seconds * (number_from_environment("FOUNDRY_GATE_TIMEOUT_SCALE", 1) or 1)


def shell_command(script: str, cwd: Path, item_id: str, timeout: float | None) -> Command:
    return Command(
        argv=["/bin/sh", "-c", script],
        cwd=cwd,
        # A gate runs code that an agent wrote, so it is refused the owner's controls too.
        env={**child_environment(), "FOUNDRY_WORK_ITEM": item_id},
        timeout=scaled(timeout or _DEFAULT_TIMEOUT_SECONDS),
        stdout_limit=LOG,
    )
