"""Listening for webhooks.

A forge's delivery only makes the next poll happen now. So one that is forged, repeated or lost can
neither start work nor lose any. One to `/hooks/NAME` can start work, so it has its own secret.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus

import h11

from engine.control.host import hooks
from engine.control.host.addresses import LOOPBACK, host_and_port, joined
from engine.control.owner import require_owner
from engine.formations.workflows.language.on import HOOK_NAME
from engine.gateways.environment import TRIGGER_SECRET, WEBHOOK_SECRET
from engine.gateways.forges.webhooks import has_signature, is_signed, repository_in
from engine.work.polls import poll_now
from stores.errors import FoundryError, InvalidInput, Refused
from stores.formats import limits
from stores.store import Store
from stores.text import one_line

USUAL_ADDRESS = joined(LOOPBACK, 8765)
_HOOK = re.compile(rf"/hooks/({HOOK_NAME})/?(\?.*)?")
_SHORTEST_SECRET = 16
_SECONDS, _AT_ONCE = 10, 64


class _Rejected(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        self.status = status
        super().__init__(why)


@asynccontextmanager
async def listening(
    store: Store,
    address: str,
    tell: Callable[[str], None],
    on_event: Callable[[], Awaitable[None]] | None = None,
) -> AsyncIterator[str]:
    """Yields the address to give a forge. `tell` hears a line for each delivery."""
    await require_owner(store)
    listener, (host, port) = _Listener(store, _secrets(), tell, on_event), host_and_port(address)
    try:
        server = await asyncio.start_server(listener.serve, host, port)
    except (OSError, UnicodeError) as error:
        raise Refused(f"Cannot listen on {address}: {error}") from None
    async with server:
        yield f"http://{joined(*server.sockets[0].getsockname()[:2])}/"


def _secrets() -> dict[str, bytes]:
    """Either is enough. A delivery that needs the other is refused."""
    values = {name: os.environ.get(name, "").strip() for name in (WEBHOOK_SECRET, TRIGGER_SECRET)}
    given = {name: os.fsencode(value) for name, value in values.items() if value}
    for name in given or [WEBHOOK_SECRET]:
        if len(values[name]) < _SHORTEST_SECRET:
            raise InvalidInput(
                f"Set {name} to {_SHORTEST_SECRET} or more random characters, and give the sender"
                " the same secret." + ("" if given else f" Triggers use {TRIGGER_SECRET}.")
            )
    if len(set(given.values())) < len(given):
        raise InvalidInput(f"{TRIGGER_SECRET} must differ from the secret that forges have.")
    return given


class _Listener:
    def __init__(
        self,
        store: Store,
        secrets: dict[str, bytes],
        tell: Callable[[str], None],
        on_event: Callable[[], Awaitable[None]] | None,
    ) -> None:
        self._store, self._secrets, self._tell, self._on_event = store, secrets, tell, on_event
        self._room = asyncio.Semaphore(_AT_ONCE)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER)
        try:
            with suppress(OSError, h11.ProtocolError):  # A timeout is an OSError.
                async with asyncio.timeout(_SECONDS), self._room:
                    status, said = await self._answer(connection, reader)
                    self._tell(said if status < 400 else f"refused a delivery: {said}")
                    headers = [("Content-Length", "0"), ("Connection", "close")]
                    reply = h11.Response(status_code=status, reason=status.phrase, headers=headers)
                    writer.write(connection.send(reply))
                    # Closing with bytes unread would reset the connection, and lose the reply.
                    writer.write_eof()
                    while await reader.read(1 << 16):
                        pass
        finally:
            writer.close()

    async def _answer(
        self, connection: h11.Connection, reader: asyncio.StreamReader
    ) -> tuple[HTTPStatus, str]:
        try:
            target, headers, body = await _delivery(connection, reader)
            is_a_hook = target.startswith("/hooks/") and TRIGGER_SECRET in self._secrets
            secret = self._secrets.get(TRIGGER_SECRET if is_a_hook else WEBHOOK_SECRET)
            if not secret or not (has_signature if is_a_hook else is_signed)(headers, body, secret):
                raise _Rejected(HTTPStatus.UNAUTHORIZED, "it is not signed with the secret")
            if is_a_hook:
                return await self._pass_on(target, body)
            return HTTPStatus.ACCEPTED, await self._hurry(repository_in(body))
        except _Rejected as rejected:
            return rejected.status, str(rejected)
        except h11.RemoteProtocolError:
            return HTTPStatus.BAD_REQUEST, "it is not HTTP"
        except FoundryError as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, str(error)

    async def _pass_on(self, target: str, body: bytes) -> tuple[HTTPStatus, str]:
        if (hook := _HOOK.fullmatch(target)) is None:
            raise _Rejected(HTTPStatus.NOT_FOUND, "its address names no webhook")
        status, said = await hooks.receive(self._store, hook[1], body)
        if status < 400 and self._on_event:
            await self._on_event()
        return status, said

    async def _hurry(self, repository: str | None) -> str:
        """One for no project is accepted too, since a forge gives up on a hook that fails."""
        named = f"/{repository}".lower()
        projects = self._store.registry.current().projects
        names = [it.name for it in projects if f"/{it.repo}".lower().endswith(named)]
        for name in names:
            await self._store.db.transaction(partial(poll_now, project=name))
        about = one_line(repository or "no repository", 100)
        return f"polling {', '.join(names)} now" if names else f"ignored a delivery about {about}"


async def _delivery(
    connection: h11.Connection, reader: asyncio.StreamReader
) -> tuple[str, dict[str, bytes], bytes]:
    target, headers, body = "", {}, bytearray()
    while not isinstance(event := connection.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            connection.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Request):
            if event.method != b"POST":
                raise _Rejected(HTTPStatus.METHOD_NOT_ALLOWED, "it is not a POST")
            target = event.target.decode(errors="replace")
            headers = {name.decode(): value for name, value in event.headers}
        elif isinstance(event, h11.Data):
            body += event.data
        else:
            raise ConnectionResetError
        if max(len(body), int(headers.get("content-length", 0))) > limits.WEBHOOK:
            too_large = f"it is {limits.larger_than(limits.WEBHOOK)}"
            raise _Rejected(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, too_large)
    return target, headers, bytes(body)
