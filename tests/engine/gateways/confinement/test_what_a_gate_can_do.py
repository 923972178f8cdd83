import subprocess
import sys

import pytest

from engine.gateways.confinement import abstract_sockets
from engine.gateways.confinement.layout import Unconfinable
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.confinement.under_git import UnderGit
from engine.gateways.gates import Shell
from engine.gateways.git import Repository, Worktree
from engine.gateways.processes import ExitReason, passing_processes
from stores.settings.registry import Registry
from tests.support.confinement import (
    SECRET,
    Owner,
    expected,
    only_confined,
    outcomes,
    python,
    reads,
    script_of,
)
from tests.support.repo import Repo


@pytest.fixture
def owner(world, repo, monkeypatch):
    with Owner(world, repo, monkeypatch) as made:
        yield made


def sandbox_of(owner, stranger=False, **entry):
    registry = Registry.model_validate_json(owner.home.registry.read_text())
    project = registry.get("app").but(**entry)
    bare = Sandbox.around(owner.worktree, owner.home, registry, owner.home.steps / "sandbox")
    around = bare.but(git_dir=owner.repo.path / ".git", temp=owner.temp)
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


@pytest.mark.parametrize("stranger", [False, True])
async def test_what_the_owner_allows_and_a_stranger_does_not_get(owner, stranger):
    user, shared = owner.user, owner.root / "shared"
    shared.mkdir()
    table = {
        "read a folder that is allowed": (reads(user / "Documents/diary.txt"), True),
        "read a login inside one": (reads(user / ".cargo/credentials.toml"), False),
        "read a login that is named": (reads(user / ".netrc"), True),
        "follow a link that is named in one": (f"cat {user}/Documents/latest/file", True),
        "follow a path through a link in one": (f"cat {user}/Documents/all/old/file", True),
        "write one that is to be read": (f"touch {user}/Documents/new", False),
        "write one": (f"echo x > {shared}/new && test -e {shared}/old", not stranger),
        "follow a link left in one": (reads(shared / "link/id_ed25519"), False),
        "read a variable": (f'test "$DEPLOY_PASS" = {SECRET}', not stranger),
        "see the project's cache": (f"test -d {owner.home.gate_cache}/app", not stranger),
    }
    (shared / "old").touch()
    (shared / "link").symlink_to(user / ".ssh")
    Repo(user).write({"data/new/file": "", "data/old/file": ""})
    (user / "Documents/latest").symlink_to(user / "data/new")
    (user / "Documents/all").symlink_to(user / "data")
    named = ("Documents", "Documents/latest", "Documents/all/old", ".cargo", ".netrc")
    sandbox = sandbox_of(
        owner,
        stranger,
        gate_read=(*(user / it for it in named), shared / "link"),
        gate_write=(shared,),
        gate_env=("DEPLOY_PASS",),
    )
    assert await tried(owner, sandbox, table) == expected(table)


async def test_a_timeout_ends_all_of_it_even_what_left_the_session(world, owner):
    async with passing_processes() as processes:
        shell = Shell(processes, owner.worktree, "", sandbox_of(owner))
        finished = await shell.run("0", "setsid sleep 600 & sleep 600", timeout=0.5)
    assert finished.exit.ending is ExitReason.TIMED_OUT
    world.quiet()


async def test_a_tools_variables_reach_it_whole_and_nothing_outside(owner):
    env = {"LD_PRELOAD": "/nowhere.so", "WORDS": "a 'b'\n$(c)"}
    sandbox = sandbox_of(owner)
    assert await run(owner, sandbox, 'printf %s "$WORDS$LD_PRELOAD"', env=env) == (
        "a 'b'\n$(c)/nowhere.so"
    )
    assert not env.keys() & sandbox.confine(["true"], owner.worktree, env).env.keys()


async def test_a_submodule_cannot_be_swapped_and_its_login_is_hidden(owner):
    library = Repo.create(owner.root / "library", {"file": ""}, origin=False)
    ours = Repo(owner.worktree)
    ours.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "deps/lib")
    ours.git("update-index", "--add", "--cacheinfo", f"160000,{library.tip()},empty")
    ours.git("-C", "deps/lib", "remote", "set-url", "origin", f"https://me:{SECRET}@example.com/x")
    table = {
        "build in it": ("touch deps/lib/built && git -C deps/lib log", True),
        "read its login": (f"git -C deps/lib remote -v | grep {SECRET}", False),
        "rewrite its .git": ("echo > deps/lib/.git", False),
        "move it": ("mv deps/lib deps/aside", False),
        "move its folder": ("mv deps aside", False),
        "start a repository in an empty one": ("git init empty", False),
    }
    assert await tried(owner, sandbox_of(owner), table) == expected(table)


async def test_a_worktree_that_names_another_git_folder_runs_nothing(owner):
    (owner.worktree / ".git").write_text((owner.other / ".git").read_text())
    with pytest.raises(Unconfinable, match="no longer a worktree"):
        await run(owner, sandbox_of(owner), "true")


async def test_a_filter_from_the_tree_is_confined_and_a_transport_from_it_is_refused(owner):
    owner.repo.git("config", "filter.shout.clean", "sh ./shout.sh %f")
    owner.repo.git("config", "credential.https://example.com.helper", "gcloud.sh")  # On the PATH.
    repository = await Repository.open(owner.home, owner.repo.path)
    repository.git.confiner = UnderGit(lambda: sandbox_of(owner))
    worktree = Worktree(repository, owner.home.worktrees / "app/filtered")
    await worktree.create("main", None)
    shout = f'{only_confined()} && tr a-z A-Z && echo "$1"'
    files = {"shout.sh": shout, ".gitattributes": "*.txt filter=shout", "it's.txt": "hello\n"}
    Repo(worktree.path).write(files)

    blob = await worktree.git.read("hash-object", "-w", "it's.txt")

    assert owner.repo.git("cat-file", "blob", blob) == "HELLO\nit's.txt"
    owner.repo.git("config", "core.sshCommand", "./tools/ssh")
    with pytest.raises(Unconfinable, match="absolute path"):
        await worktree.create("main", None)


def test_a_kernel_without_landlocks_scopes_allows_no_unix_socket(owner):
    table = owner.sockets(network=True) | {
        "use a connected pair": (python("import socket; socket.socketpair()"), True)
    }
    table["use a socket of its own"] = table["use a socket of its own"][0], False
    older = (
        "import runpy, sys; program = runpy.run_path(sys.argv[1]);"
        " program['main'].__globals__['refuse_those_outside'] = lambda _: False;"
        " program['main'](sys.argv[2:])"
    )
    argv = [sys.executable, "-c", older, abstract_sockets.__file__, "/bin/sh", "-c"]
    printed = subprocess.check_output([*argv, script_of(table)], text=True)
    assert outcomes(printed) == expected(table)
