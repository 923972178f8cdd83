"""The one way to run a project's commands: gates, fixes, setup, installs, tools and scanners."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.environment import child_environment, gate_timeout_scale
from engine.gateways.processes import LOG, REPORT, Command, Finished, Processes

_DEFAULT_TIMEOUT_SECONDS = 600


def scaled(seconds: float) -> float:
    return seconds * gate_timeout_scale()


@dataclass(frozen=True)
class Shell:
    processes: Processes
    directory: Path
    item_id: str

    async def run(
        self,
        key: str,
        script: str,
        timeout: float | None = None,
        *,
        env: Mapping[str, str] | None = None,
        prints_report: bool = False,
    ) -> Finished:
        """At most once for a `key`. A report is parsed afterwards, so it is given more room."""
        command = Command(
            argv=["/bin/sh", "-c", script],
            cwd=self.directory,
            # A gate runs code that an agent wrote, so it is refused the owner's controls too.
            env={**child_environment(), "FOUNDRY_WORK_ITEM": self.item_id, **(env or {})},
            timeout=scaled(timeout or _DEFAULT_TIMEOUT_SECONDS),
            stdout_limit=REPORT if prints_report else LOG,
        )
        return await self.processes.run(key, command)
