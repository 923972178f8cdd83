"""Real test suites and a real container, confined."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests.support.confinement import SECRET, Owner, expected, outcomes, script_of
from tests.support.repo import GATE, Repo, gates_file
from tests.support.waiting import until

pytestmark = pytest.mark.host

NOT_ROOT = 1234
SUITES = {
    "test_app.py": """
import os, pathlib, socket, subprocess

def test_it_is_confined_and_not_root(tmp_path):
    assert os.getuid() != 0
    assert not (pathlib.Path.home() / ".ssh").exists()
    (tmp_path / "file").write_text("x")
    subprocess.run(["git", "log"], check=True)
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
""",
    "package.json": """{"name": "app", "scripts": {"test": "node --test app.test.js"},
        "dependencies": {"double": "file:vendor/double"}}""",
    "vendor/double/package.json": '{"name": "double", "version": "1.0.0"}',
    "vendor/double/index.js": "module.exports = (n) => 2 * n;",
    "app.test.js": """
const assert = require("node:assert");
require("node:test")("it is confined and not root", () => {
  assert.equal(require("double")(2), 4);
  assert.notEqual(process.getuid(), 0);
  assert.ok(!require("node:fs").existsSync(require("node:os").homedir() + "/.ssh"));
});
""",
    ".gitignore": "node_modules\npackage-lock.json\n__pycache__\n.pytest_cache\n",
}


def test_pytest_and_npm_suites_pass_for_an_ordinary_user(world, refusing_scanners, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"].replace(f"{refusing_scanners}:", ""))
    Repo(Path.home()).write({".ssh/id_ed25519": SECRET})
    gates = [
        GATE | {"name": "pytest", "command": f"{sys.executable} -m pytest -q"},
        GATE | {"name": "npm", "command": "npm test"},
    ]
    setup = "npm install --offline --no-audit --no-fund"
    packages = [str(Path(pytest.__file__).parents[1])]
    world.project("app", SUITES, gates, gate_sandbox=True, gate_read=packages, setup_command=setup)
    if os.getuid() == 0:  # Another id, with no capability, that still owns the test's files.
        ids = (f"--map-user={NOT_ROOT}", f"--map-group={NOT_ROOT}")
        world.command = ["unshare", *ids, *world.command]

    item = world.task()

    [run] = world.query("SELECT json_extract(body, '$.gates') FROM runs")
    assert item["state"] == "landed"
    assert "1 passed" in run
    assert "pass 1" in run


@pytest.fixture
def owner(world, repo, monkeypatch):
    with Owner(world, repo, monkeypatch) as made:
        yield made


@pytest.fixture
def podman(world, monkeypatch):
    """With a store of its own, and an image made of this machine's shell and tools."""
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        storage, settings = world.root / "storage.conf", world.root / "containers.conf"
        storage.write_text(
            f'[storage]\ndriver = "vfs"\ngraphroot = "{short}/store"\nrunroot = "{short}/run"\n'
        )
        settings.write_text(
            '[containers]\nnetns = "host"\ndefault_ulimits = []\n'
            f'[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n'
            f'tmp_dir = "{short}/tmp"\n'
        )
        monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(storage))
        monkeypatch.setenv("CONTAINERS_CONF", str(settings))

        def ask(*arguments):
            return subprocess.check_output(["podman", *map(str, arguments)], text=True)

        names = ("cat", "cp", "env", "grep", "mkdir", "mktemp", "mv", "sleep", "touch")
        programs = ["/bin/sh", *map(shutil.which, names)]
        needed = subprocess.check_output(["ldd", *programs], text=True).split()
        with tarfile.open(world.root / "image.tar", "w", dereference=True) as image:
            for path in {*programs, *(it for it in needed if it[0] == "/" and it[-1] != ":")}:
                image.add(path)
        ask("import", "--quiet", world.root / "image.tar", "localhost/tools")
        yield ask
        ask("rm", "--all", "--force")


def test_a_container_holds_a_gate_and_ends_with_its_run(world, owner, podman):
    (notes := world.root / "notes").mkdir()
    table = owner.files
    script = f"({script_of(table)}) > {notes}/draft; mv {notes}/draft {notes}/table; sleep 600"
    owner.repo.commit(gates_file(GATE | {"command": script}))
    world.register("app", gate_image="localhost/tools", gate_write=[str(notes)])
    world.register("app", gate_read=["~/.config"])  # It holds a login, which stays hidden.

    item_id = world.submit()
    until(lambda: (notes / "table").exists() or world.item(item_id)["execution_completed"])

    assert (notes / "table").exists(), world.item(item_id)["reason"]
    assert outcomes((notes / "table").read_text()) == expected(table)
    assert len(podman("ps", "--quiet").split()) == 1
    world.foundry("queue", "stop", item_id)
    assert world.finished(item_id)["state"] == "cancelled"
    until(lambda: not podman("ps", "--all", "--quiet"), "the container to go")

    world.register("app", gate_image="localhost/missing")
    assert "localhost/missing) is unavailable" in world.task(code=3)["reason"]
