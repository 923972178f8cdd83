"""Serving gRPC for as long as a lasting engine runs."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from urllib.parse import quote, unquote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from engine.control import open_store
from engine.control.host.addresses import host_and_port, joined
from engine.control.host.listening import Listening, Tls
from engine.control.host.peers import NetworkPeer, SocketPeer
from engine.control.owner import Caller
from foundry_tui.rpc.calls import Call
from foundry_tui.rpc.pulse import Pulse
from foundry_tui.rpc.service import SERVICE, RequireToken, Service
from foundry_tui.rpc.socket_relay import SocketRelay
from stores.errors import Refused
from stores.home import Home

_GRACE_SECONDS = 1
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or two engines would share a port, and each get half of the calls.
    ("grpc.keepalive_time_ms", 300_000),  # Frees the `Watch` of a client that has vanished.
)


def start_grpc() -> None:
    """Its core reads the environment when it is first used."""
    grpc.aio.init_grpc_aio()


@asynccontextmanager
async def serving(
    home: Home, listening: Listening, tell: Callable[[str], None]
) -> AsyncIterator[None]:
    """`tell` hears a line for each address, once all of them answer."""
    token, tls = listening.token(), listening.tls()
    server = grpc.aio.server(options=_OPTIONS, interceptors=[RequireToken(token)] if token else [])
    relay = SocketRelay(listening.socket) if listening.socket else None
    async with AsyncExitStack() as stack:
        # With connections of its own, so that no client's query is ahead of one of the engine's.
        store = await stack.enter_async_context(open_store(home))
        call = Call(store, Pulse(store))
        service = Service(call, listening.allow_control, lambda peer: _caller(peer, relay))
        server.add_generic_rpc_handlers([service.handlers()])
        await _add_standard_services(server)
        addresses = [_bind(server, host, port, tls) for host, port in listening.ports]
        if relay:
            await stack.enter_async_context(relay.claimed())
            _bind_inner(server, relay.inner)
            await stack.enter_async_context(relay.accepting())
            addresses.append(f"unix:{listening.socket}")
        pulse = asyncio.create_task(call.pulse.run())
        stack.push_async_callback(asyncio.wait, [pulse])
        stack.callback(pulse.cancel)
        await server.start()
        stack.push_async_callback(server.stop, _GRACE_SECONDS)
        allowed = "reads and controls" if listening.allow_control else "reads only"
        for address in addresses:
            tell(f"serving gRPC on {address} ({allowed})")
        yield


async def _add_standard_services(server: grpc.aio.Server) -> None:
    checks = health.aio.HealthServicer()
    await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    names = [SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME]
    reflection.enable_server_reflection(names, server)


def _bind(server: grpc.aio.Server, host: str, port: int, tls: Tls | None) -> str:
    address = joined(host, port)
    try:
        # grpcio says only that it failed. Trying it first gives the cause.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
        if tls is None:
            return joined(host, server.add_insecure_port(address))
        credentials = grpc.ssl_server_credentials([(tls.key, tls.certificate)])
        return joined(host, server.add_secure_port(address, credentials))
    except (OSError, UnicodeError, RuntimeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise Refused(f"Cannot listen on {address}: {cause}. The engine was not started.") from None


def _bind_inner(server: grpc.aio.Server, path: Path) -> None:
    try:
        server.add_insecure_port(f"unix:{quote(str(path))}")
    except RuntimeError:
        raise Refused(f"Cannot make a socket in {path.parent}.") from None


def _caller(peer: str, relay: SocketRelay | None) -> Caller:
    scheme, _, address = unquote(peer).partition(":")
    if scheme in ("ipv4", "ipv6"):
        return NetworkPeer(*host_and_port(address))
    return SocketPeer(relay.pid_at(address) if relay else None)
