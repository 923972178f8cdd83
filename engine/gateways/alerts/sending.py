import asyncio
import os
import socket
import sys
from pathlib import Path

from engine.gateways.alerts import via_apprise
from engine.gateways.environment import environment_with_tokens
from engine.gateways.processes import Command, Processes
from stores.disk.files import write_atomically
from stores.hosting.alerts import Alert
from stores.settings.notifications import AlertTarget

_TIMEOUT_SECONDS = 60
_APPRISE_FAULTS: dict[int | None, str] = {
    via_apprise.UNUSABLE_URL: "Apprise does not know this service, or a part of the URL is missing",
    via_apprise.UNDELIVERED: "the service could not be reached, or refused the alert",
}
_COMMAND_FAULTS: dict[int | None, str] = {127: "a program was not found, or could not be run"}


class _FromHost(Alert):
    host: str


async def send(alert: Alert, target: AlertTarget, processes: Processes, folder: Path) -> str | None:
    """Returns what went wrong, in words that hold nothing of the target or of what it printed."""
    argv, env = target.command, environment_with_tokens()
    if target.url:
        argv = (sys.executable, "-P", via_apprise.__file__)
        env[via_apprise.URL_VARIABLE] = target.url

    async def describe() -> Command:
        letter, nowhere = folder / "alert.json", Path(os.devnull)
        text = _FromHost(host=socket.gethostname(), **dict(alert)).to_text()
        await asyncio.to_thread(write_atomically, letter, f"{text}\n".encode())
        return Command(
            argv=[os.path.expanduser(argv[0]), *argv[1:]],
            cwd=folder,
            env=env,
            timeout=_TIMEOUT_SECONDS,
            stdin=letter,
            stdout=nowhere,
            stderr=nowhere,
        )

    finished = await processes.run_once("send", describe)
    if finished.ok:
        return None
    known = (_APPRISE_FAULTS if target.url else _COMMAND_FAULTS).get(finished.exit.code)
    return known or f"it {finished.how_it_ended}"
