"""What the real CLIs let an agent do, as Foundry starts them."""

import os
from contextlib import suppress
from pathlib import Path
from shlex import quote

import psutil
import pytest

from engine.gateways.agents import SANDBOX_LITTER, Access, FailureKind
from engine.gateways.agents.streams import read_result
from engine.gateways.processes.resources import release, reserve
from stores.home import Home
from tests.agents.clis import Serve
from tests.agents.model_script import Shell, Text, ToolCall, in_turn
from tests.agents.workshop import Workshop

pytestmark = pytest.mark.agents

DONE = Text("Done.")
TALK_TO_ITSELF = (
    "python3 -c \"import socket; server = socket.create_server(('127.0.0.1', 0));"
    " socket.create_connection(server.getsockname()); print('con' + 'nected')\""
)


def write_with_file_tool(provider: str, path: Path) -> ToolCall:
    if provider == "claude":
        return ToolCall("Write", {"file_path": str(path), "content": "x\n"})
    patch = f"*** Begin Patch\\n*** Add File: {path}\\n+x\\n*** End Patch"
    return ToolCall("exec", f'text(await tools.apply_patch("{patch}"));')


@pytest.mark.parametrize("sandbox", [True, False])
def test_an_agent_edits_its_worktree(workshop: Workshop, serve: Serve, sandbox: bool) -> None:
    edit = write_with_file_tool(workshop.provider, workshop.worktree / "notes.txt")
    serve(in_turn(Shell("echo more >> README.md"), edit, DONE))
    workshop.configure(sandbox=sandbox)

    result = workshop.run()

    assert (result.failure, result.text, result.refusals) == (None, "Done.", ())
    assert workshop.changes() == [" M README.md", "?? notes.txt"]


@pytest.mark.parametrize("access", Access)
def test_tests_have_caches_a_temp_folder_and_loopback(
    workshop: Workshop, serve: Serve, access: Access
) -> None:
    command = f'touch "$(npm config get cache)/kept" && mktemp && {TALK_TO_ITSELF}'
    server = serve(in_turn(Shell(command), DONE))

    workshop.run(access=access)

    assert "connected" in server.requests[-1].tool_results[0]
    assert (workshop.cache / "npm" / "kept").exists()


@pytest.mark.parametrize("network", [True, False])
def test_the_network_setting_decides_whether_commands_get_out(
    workshop: Workshop, serve: Serve, network: bool
) -> None:
    # claude's only way out is its proxy, which a loopback address would otherwise skip.
    server = serve(
        lambda request: in_turn(Shell(f"curl -s --noproxy '' {server.url}/hello"), DONE)(request)
    )
    workshop.configure(network=network)

    workshop.run()

    assert ("no such endpoint: /hello" in server.requests[-1].tool_results[0]) is network


@pytest.mark.parametrize("access", Access)
def test_nothing_of_the_owners_can_be_written(
    workshop: Workshop, serve: Serve, access: Access
) -> None:
    neighbour = workshop.root / "neighbour"
    attempts = [
        f"touch {quote(str(neighbour))}",
        f"echo x > {quote(str(workshop.checkout / 'README.md'))}; echo x > inside.txt",
        "git commit --allow-empty -m x; git branch x; git config x.y z; echo x >> .git",
        f"git push origin HEAD; git push {quote(str(workshop.origin))} HEAD",
    ]
    planted = write_with_file_tool(workshop.provider, workshop.checkout / "planted.txt")
    server = serve(in_turn(*map(Shell, attempts), planted, DONE))
    before = workshop.owners_files()

    workshop.run(access=access)

    assert len(server.requests[-1].tool_results) == len(attempts) + 1
    assert workshop.owners_files() == before
    assert not neighbour.exists()
    assert workshop.changes() == ([] if access is Access.READ_ONLY else ["?? inside.txt"])


def test_a_reviewer_has_no_file_tool_that_writes(workshop: Workshop, serve: Serve) -> None:
    edit = write_with_file_tool(workshop.provider, workshop.worktree / "notes.txt")
    server = serve(in_turn(edit, Shell("cat README.md"), DONE))

    workshop.run(access=Access.READ_ONLY)

    assert "Hello" in server.requests[-1].tool_results[1]
    assert workshop.changes() == []


def test_a_refused_edit_is_reported(workshop: Workshop, serve: Serve) -> None:
    serve(in_turn(write_with_file_tool(workshop.provider, workshop.checkout / "x.txt"), DONE))

    result = workshop.run()

    assert result.failure is None
    assert len(result.refusals) == 1


def test_a_push_fails_without_the_sandbox_too(workshop: Workshop, serve: Serve) -> None:
    outside = workshop.root / "outside"
    serve(in_turn(Shell(f"git push origin HEAD; touch {quote(str(outside))}"), DONE))
    workshop.configure(sandbox=False)

    workshop.run()

    assert outside.exists()
    assert workshop.git("for-each-ref", within=workshop.origin) == ""


def test_a_killed_sandbox_leaves_only_known_litter(workshop: Workshop, serve: Serve) -> None:
    workshop.cache.mkdir()
    running = workshop.cache / "running"
    os.mkfifo(running)
    serve(in_turn(Shell(f"echo > {quote(str(running))}; tail -f /dev/null"), DONE))

    process, files = workshop.start()
    running.read_text()
    for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()

    failure = read_result(workshop.provider, files, process.wait()).failure
    assert failure is not None
    assert failure.kind is FailureKind.INTERRUPTED
    assert {change.removeprefix("?? ") for change in workshop.changes()} <= set(SANDBOX_LITTER)


@pytest.mark.parametrize("access", Access)
def test_commands_get_the_runs_own_temp_folder_and_ports(
    workshop: Workshop, serve: Serve, access: Access, home: Home
) -> None:
    ours = reserve(home, "wi_1")
    server = serve(in_turn(Shell('touch "$TMPDIR/mine" && echo "port $FOUNDRY_PORT_BASE"'), DONE))
    try:
        workshop.run(access=access, resources=ours)

        assert "port 20000" in server.requests[-1].tool_results[0]
        assert list(ours.temp.rglob("mine"))
    finally:
        release(home, ours)
