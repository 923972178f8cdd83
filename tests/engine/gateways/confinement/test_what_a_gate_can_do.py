import tempfile
from pathlib import Path

import pytest

from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.gates import Shell
from engine.gateways.processes import passing_processes
from stores.settings.registry import Registry
from tests.support.confinement import Owner, expected, outcomes, script_of


@pytest.fixture
def owner(world, repo, monkeypatch):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        Owner(world, repo, monkeypatch, Path(short)) as made,
    ):
        yield made


def sandbox_of(owner, stranger=False, **entry):
    registry = Registry.model_validate_json(owner.home.registry.read_text())
    project = registry.get("app").but(**entry)
    bare = Sandbox.around(owner.worktree, owner.home, registry, owner.home.steps / "sandbox")
    temp = owner.socket_among_tools.removesuffix("bin/daemon") + "temp"
    Path(temp).mkdir(exist_ok=True)
    around = bare.but(git_dir=owner.repo.path / ".git", temp=Path(temp))
    return around.as_allowed_in(project, owner.home, stranger=stranger)


async def run(owner, sandbox, script, **options):
    async with passing_processes() as processes:
        finished = await Shell(processes, owner.worktree, "", sandbox).run("0", script, **options)
        assert finished.ok, finished.stderr.read_text()
        return finished.stdout.read_text()


async def tried(owner, sandbox, table, **options):
    return outcomes(await run(owner, sandbox, script_of(table), **options))


@pytest.mark.parametrize("network", [False, True])
async def test_what_it_can_and_cannot_do(owner, network):
    table = owner.files | owner.tools | owner.sockets(network)
    assert await tried(owner, sandbox_of(owner, gate_network=network), table) == expected(table)
    assert owner.repo.git("-C", owner.worktree, "diff", "--cached", "--name-only") == ""


async def test_unconfined_it_can_do_it_all_so_every_refusal_is_the_sandboxs(owner):
    table = owner.files | owner.tools | owner.sockets(network=True)
    env = {"TMPDIR": str(sandbox_of(owner).temp)}
    assert await tried(owner, None, table, env=env) == dict.fromkeys(table, True)
