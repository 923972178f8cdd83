"""Who may call, and what a client can and cannot do to the engine. All of it is on this machine."""

import shlex
import socket
import stat
import sys
from itertools import islice

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from engine.control.activity import emit
from tests.support import rust_client
from tests.support.rust_client import CALLS, Client
from tests.support.serving import TOKEN, certificate_in, serve
from tests.support.world import WRITES_A_FILE

READS = {
    name for name in CALLS if name.startswith(("Get", "List")) or name[-4:] in ("List", "Show")
}
READS |= {"Status", "History", "Watch", "Trace", "Span"}
WITH_NO_MEANING = {"RecoverCampaign", "RecoverInitiative", "RecordInitiativeStatus"}
BOTH_WAYS = ("--listen", "127.0.0.1:0", "--listen", "socket")


def health_of(client):
    asked = health_pb2.HealthCheckRequest(service="foundry.Foundry")
    reply = health_pb2_grpc.HealthStub(client.channel).Check(asked)
    return reply.ServingStatus.Name(reply.status)


def test_without_the_flag_it_only_reads(world, repo):
    _, addresses = serve(world, *BOTH_WAYS)

    for address in addresses:
        with Client(address) as client:
            refused = {name for name in CALLS if client.status(name) == "PERMISSION_DENIED"}
            assert refused == CALLS.keys() - READS - WITH_NO_MEANING
            assert client.status("Emit", event_type="tick", project="app") == "PERMISSION_DENIED"
            assert [it.name for it in client.RegistryList().projects] == ["app"]
    assert len(addresses) == 2
    assert world.query("SELECT event_type FROM events") == []

    with Client(addresses[0]) as client:
        assert health_of(client) == "SERVING"
        reflected = ProtoReflectionDescriptorDatabase(client.channel)
        assert {"foundry.Foundry", "grpc.health.v1.Health"} <= set(reflected.get_services())
        [service] = reflected.FindFileContainingSymbol("foundry.Foundry").service
        assert {it.name for it in service.method} == CALLS.keys()
        with pytest.raises(grpc.RpcError, match="is no TraceRequest") as garbled:
            client.channel.unary_unary("/foundry.Foundry/Trace")(b"\xff\xff")
        assert garbled.value.code() is grpc.StatusCode.INVALID_ARGUMENT
        assert client.status("GetCampaign", name="é" * 100_000) == "NOT_FOUND"
        world.home.registry.write_text("{")
        assert client.status("RegistryList") == "FAILED_PRECONDITION"


def test_its_own_agents_may_read_and_are_refused_the_controls(world, repo):
    world.command = ["env", "-u", "GRPC_ENABLE_FORK_SUPPORT", *world.command]
    _, addresses = serve(world, *BOTH_WAYS, "--allow-control")
    said, go_on = world.root / "said", world.barrier()
    calls = [
        shlex.join(["env", "-i", sys.executable, "-I", rust_client.__file__, address, call])
        for address in addresses
        for call in ("PausePacing", "GetPacing")
    ]
    world.agent(f"({'; '.join(calls)}; env | grep GRPC_ENABLE) > {said}; {go_on}; {WRITES_A_FILE}")

    item_id = world.submit()
    go_on.wait()

    assert said.read_text().split() == ["PERMISSION_DENIED", "OK"] * 2
    assert world.events("pacing_paused") == []
    for address in addresses:
        with Client(address) as owner:
            assert owner.status("PausePacing") == "OK"
    go_on.open()
    assert world.finished(item_id)["state"] == "landed"


async def test_a_watcher_that_stops_reading_holds_nothing_up_and_misses_nothing(world, repo, store):
    engine, addresses = serve(world, *BOTH_WAYS)
    small_window = [("grpc.http2.bdp_probe", 0)]
    clients = [Client(address, options=small_window) for address in addresses]
    stalled = [client.Watch(project="noise") for client in clients]
    never_read = clients[1].Watch()

    # Far more than the client's window and both sockets hold.
    bulk = {"text": "x" * 200_000}
    sent = [(await emit.emit(store, "tick", "noise", bulk)).id for _ in range(60)]

    assert world.task()["state"] == "landed"
    assert all(client.GetPacing().pacing.max_running for client in clients)
    for stream in stalled:
        assert [it.event_id for it in islice(stream, len(sent))] == sent
    engine.terminate()
    assert engine.wait() == 0
    with pytest.raises(grpc.RpcError):
        list(never_read)
    for client in clients:
        client.channel.close()
    assert "Traceback" not in engine.log.read_text()


def test_with_tls_and_a_token_every_call_needs_both(world):
    certificate, key = certificate_in(world.root)
    (world.root / "token").write_text(f"{TOKEN}\n")
    secured = ("--tls-cert", certificate, "--tls-key", key, "--token-file", "token")
    _, [address] = serve(world, "--listen", "127.0.0.1:0", "--allow-control", *secured)
    tls = {"root": certificate.read_bytes()}
    tls["options"] = [("grpc.ssl_target_name_override", "localhost")]

    with Client(address, TOKEN, **tls) as client:
        assert client.status("PausePacing") == "OK"
    with Client(address, TOKEN) as client:
        assert client.status("GetPacing") == "UNAVAILABLE"
    for token in (None, f"{TOKEN}x"):
        with Client(address, token, **tls) as client:
            assert {client.status(it) for it in ("GetPacing", "ResumePacing")} == {
                "UNAUTHENTICATED"
            }
            for attempt in (lambda: next(client.Watch()), lambda: health_of(client)):
                with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                    attempt()


def test_the_socket_is_private_and_is_taken_over_after_a_kill(world):
    first, [address] = serve(world, "--listen", "socket", "--allow-control")
    assert stat.S_IMODE(world.home.socket.stat().st_mode) == 0o600
    assert f"pid {first.pid}" in world.foundry("headless", "--listen", "socket", code=1).err
    with Client(address) as client:
        client.PausePacing(lanes=["campaign"])
    first.kill()
    first.wait()

    second, _ = serve(world, "--listen", "socket")

    with Client(address) as client:
        assert client.GetPacing().pacing.paused_lanes == ["campaign"]
    second.terminate()
    assert second.wait() == 0
    assert list(world.home.root.glob("foundry.sock*")) == []


def test_no_engine_starts_if_it_cannot_listen(world):
    world.home.socket.write_text("The owner's.")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        taken = world.foundry("headless", "--listen", ours.getsockname()[1], code=1)

    assert "already in use" in taken.err
    assert "is no socket" in world.foundry("headless", "--listen", "socket", code=1).err
    assert world.home.socket.read_text() == "The owner's."
    assert not world.home.engine_info.exists()


def test_without_grpcio_it_says_what_to_install(world):
    script = "import sys; sys.modules['grpc'] = None; from foundry_tui.cli import main; main()"
    world.command = [sys.executable, "-c", script]

    assert "'.[grpc]'" in world.foundry("headless", "--listen", "socket", code=1).err


def test_the_rust_daemons_variable_opens_no_port(world):
    engine = world.engine(env={"FOUNDRYD_LISTEN_ADDR": "127.0.0.1:0"})

    assert "add --listen 127.0.0.1:0" in engine.log.read_text()
    assert psutil.Process(engine.pid).net_connections("tcp") == []
