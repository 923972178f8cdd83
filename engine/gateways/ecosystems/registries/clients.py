"""Putting a question to an ecosystem's own program, in an empty folder."""

import asyncio
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress

from engine.gateways.ecosystems.registries.addresses import Unavailable
from engine.gateways.environment import environment_with_tokens

_SECONDS_FOR_A_SETTING = 30


async def ask(argv: Sequence[str], variables: Mapping[str, str], seconds: float) -> bytes:
    """What it prints. Raises TimeoutError or Unavailable."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                cwd=scratch,
                env=environment_with_tokens() | dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # It may quote an address with its password.
                start_new_session=True,
            )
        except OSError:
            raise Unavailable(f"{argv[0]} is not on the engine's PATH") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), seconds)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # With the git that it may have started.
                await process.wait()
    if process.returncode:
        raise Unavailable(f"`{' '.join(argv[:2])}` exited {process.returncode}")
    return output


def ask_now(argv: Sequence[str], variables: Mapping[str, str]) -> str:
    """For a setting, from a thread. Raises Unavailable."""
    try:
        output = asyncio.run(ask(argv, variables, _SECONDS_FOR_A_SETTING))
    except TimeoutError:
        raise Unavailable(f"{argv[0]} did not answer in time") from None
    return output.decode(errors="replace").strip()
