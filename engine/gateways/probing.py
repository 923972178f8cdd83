"""Asking a program something, outside any run and any repository."""

import os
import subprocess
from collections.abc import Mapping, Sequence


def probe(
    argv: Sequence[str], env: Mapping[str, str], timeout: float
) -> subprocess.CompletedProcess[str]:
    """Blocking. Raises OSError or TimeoutExpired."""
    return subprocess.run(
        argv,
        cwd=os.sep,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=timeout,
    )
