"""Trying a worker the way work will use it: a job, and then a command beside that job's task."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import ClusterError, ClusterNotSetUp
from engine.gateways.nomad.jobs import JOB_PREFIX
from engine.gateways.nomad.records import Allocation
from stores.record import Record
from stores.text import one_line

_PATIENCE_SECONDS, _POLL_SECONDS = 60, 0.2
# It ends by itself, in case whoever started it is killed.
_WAIT = f"import time; time.sleep({_PATIENCE_SECONDS})"
# Any Python 3 can run this, and so can say that it is too old.
_LOOK = """\
import json, os, shutil, subprocess, sys, tempfile
folder, fault, git = os.path.expanduser(sys.argv[1]), None, None
try:
    os.makedirs(folder, 0o700, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
except OSError as error:
    fault = "%s: %s" % (folder, error.strerror)
if shutil.which("git"):
    git = subprocess.check_output(["git", "--version"]).decode().split()[2]
print(json.dumps({
    "python": sys.version_info[:3], "git": git, "is_root": os.getuid() == 0, "folder_fault": fault,
    "missing": [name for name in sys.argv[2:] if not shutil.which(os.path.expanduser(name))],
}))
"""


class Findings(Record):
    python: tuple[int, ...]
    git: str | None
    is_root: bool
    folder_fault: str | None
    missing: tuple[str, ...]
    """Of the programs that were asked about."""


async def probe(nomad: Nomad, node_id: str, programs: Sequence[str]) -> Findings:
    job_id, python = f"{JOB_PREFIX}probe-{secrets.token_hex(6)}", nomad.pool.python
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await nomad.submit(job_id, [python, "-c", _WAIT], node=node_id)
            allocation = await _once_running(nomad, job_id)
            look = [python, "-I", "-c", _LOOK, nomad.pool.directory, *programs]
            return await _findings(nomad, allocation, look)
    except TimeoutError:
        raise ClusterError(f"a probe did not answer in {_PATIENCE_SECONDS} seconds") from None
    finally:
        with suppress(ClusterError):
            await nomad.stop(job_id)


async def _once_running(nomad: Nomad, job_id: str) -> Allocation:
    while True:
        for allocation in await nomad.allocations(job_id):
            if allocation.failure or allocation.has_ended:
                why = one_line(allocation.failure or allocation.last_message, 300)
                fix = "Check the pool's python, driver and driver_config."
                raise ClusterNotSetUp(f"a probe could not start: {why}", fix)
            if allocation.task_state == "running":
                return allocation
        await asyncio.sleep(_POLL_SECONDS)


async def _findings(nomad: Nomad, allocation: Allocation, argv: Sequence[str]) -> Findings:
    said = b""
    async with nomad.exec(allocation.id, argv) as session:
        await session.close_stdin()
        while not said.endswith(b"\n"):
            said += await session.receive()
    try:
        return Findings.model_validate_json(said)
    except ValidationError:
        answer = one_line(said.decode(errors="replace"), 200)
        raise ClusterError(f"a probe gave an unexpected answer: {answer}") from None
