"""The flags that ask for gRPC, which `headless` and `service` share."""

import functools
import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from engine.control.host.listening import Listening, listening_for
from stores.errors import FoundryError, InvalidInput
from stores.home import Home

_NEEDED = ("grpc", "grpc_health", "grpc_reflection")
_OPTIONS = (
    click.option(
        "--listen",
        multiple=True,
        metavar="ADDRESS",
        help="Also serve gRPC: on PORT, HOST:PORT, unix:PATH, or `socket` in the home. Repeatable.",
    ),
    click.option("--allow-control", is_flag=True, help="Let gRPC clients do more than read."),
    click.option("--tls-cert", type=Path, metavar="FILE", help="A PEM certificate, for ports."),
    click.option("--tls-key", type=Path, metavar="FILE", help="Its key."),
    click.option("--token-file", type=Path, metavar="FILE", help="Holds a token for every call."),
)


def listen_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as one argument, `listening`."""

    @functools.wraps(command)
    def run(
        listen: tuple[str, ...],
        allow_control: bool,
        tls_cert: Path | None,
        tls_key: Path | None,
        token_file: Path | None,
        **others: Any,
    ) -> None:
        home = Home.from_environment()
        try:
            listening = listening_for(home, listen, allow_control, tls_cert, tls_key, token_file)
        except InvalidInput as error:
            raise click.UsageError(str(error)) from None
        if listening and not all(map(find_spec, _NEEDED)):
            raise FoundryError(
                "--listen needs the grpc extra. In a clone of Foundry, run"
                " `pipx install --force '.[grpc]'`, or `pip install '.[grpc]'` in its virtualenv."
            )
        command(listening=listening, **others)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), run)


def server_for(
    home: Home, listening: Listening, tell: Callable[[str], None]
) -> AbstractAsyncContextManager[None]:
    # Or grpcio would pause its threads whenever the engine starts a process. No child uses it.
    # It reads both once, as it starts, and a project's own gates must not inherit them.
    settings = {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "ERROR"}
    ours = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(ours)
    try:
        from foundry_tui.rpc.server import serving, start_grpc

        start_grpc()
    finally:
        for name in ours:
            del os.environ[name]
    return serving(home, listening, tell)
