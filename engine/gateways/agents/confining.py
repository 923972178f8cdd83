"""Holding an agent that has no sandbox of its own to the one that gates get."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.gateways.agents.request import Launch, SessionFiles
from engine.gateways.confinement.toolchains import files_of
from engine.gateways.environment import child_environment
from stores.disk.files import write_atomically
from stores.settings.agents import ProviderSettings

if TYPE_CHECKING:  # It uses this package's list of caches.
    from engine.gateways.confinement.sandbox import Sandbox


def for_an_agent(
    sandbox: "Sandbox",
    settings: ProviderSettings,
    files: SessionFiles,
    reads: Sequence[Path],
    writes: Sequence[Path],
) -> "Sandbox":
    """Blocking. It always has the network, since that is where its model is."""
    write_atomically(files.usage, b"{}")  # Only a file that exists can be let in.
    given = (files.schema, files.overflow, files.servers)
    return sandbox.but(
        readable=(*sandbox.readable, *given, *reads, *settings.gate_read),
        writable=(files.usage, *writes, *settings.gate_write),
        variables=settings.pass_env,
        network=True,
    )


def confined(launch: Launch, sandbox: "Sandbox", settings: ProviderSettings) -> Launch:
    """Blocking."""
    program = files_of([launch.argv[0], *settings.argv[1:]])
    allowed = sandbox.but(readable=(*sandbox.readable, *program))
    # Foundry's own additions, less the git settings that block a push: they may quote a login.
    inherited = child_environment()
    added = {
        name: value
        for name, value in launch.env.items()
        if inherited.get(name) != value and not name.startswith("GIT_CONFIG_")
    }
    held = allowed.confine(launch.argv, sandbox.directory, added)
    return replace(launch, argv=tuple(held.argv), env=held.env)
