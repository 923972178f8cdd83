"""What of the Nomad executor needs no cluster. The rest is in tests/cluster."""

import json
import subprocess
import sys
import zlib

import pytest

from engine.gateways.remote.program import program
from engine.gateways.remote.trees import TransferFailed, Trees, make_git_dir
from tests.support.repo import Repo


def test_the_workers_program_needs_only_the_standard_library(tmp_path):
    sources = json.loads(zlib.decompress(program().packed))
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    modules = ", ".join(name.removesuffix(".py").replace("/", ".") for name in sources)

    subprocess.run(
        [sys.executable, "-E", "-S", "-c", f"import {modules}"], cwd=tmp_path, check=True
    )


@pytest.fixture
def sides(tmp_path):
    """Two checkouts of one commit, each with its own store of trees."""
    repo = Repo.create(tmp_path / "repo", {"a": "1", ".gitattributes": "* text=auto"}, origin=False)
    made = []
    for name in ("engine", "worker"):
        (tmp_path / name).mkdir()
        trees = Trees(tmp_path / f"{name}.trees", tmp_path / name)
        with trees.locked():
            make_git_dir(trees.folder, repo.tip(), repo.path / ".git/objects")
            trees.check_out(repo.tip())
        made.append(trees)
    return repo.tip(), *made


def test_a_pack_that_was_altered_or_lacks_an_object_is_refused(sides, tmp_path):
    head, engine, worker = sides
    pack, new = tmp_path / "pack", tmp_path / "worker/new"
    new.write_bytes(b"as it is\r\n")
    tree = worker.snapshot(head, (), ())
    worker.pack([tree], [worker.git("rev-parse", f"{tree}:new")], pack)
    with pytest.raises(TransferFailed):
        engine.unpack(pack)
    worker.pack([tree], [f"{head}^{{tree}}"], pack)
    whole = pack.read_bytes()
    pack.write_bytes(whole[:-25] + bytes([whole[-25] ^ 1]) + whole[-24:])
    with pytest.raises(TransferFailed):
        engine.unpack(pack)
    assert engine.known([tree]) == []

    pack.write_bytes(whole)
    engine.unpack(pack)
    engine.check_out(tree)

    assert (tmp_path / "engine/new").read_bytes() == b"as it is\r\n"


def test_a_tree_that_would_write_the_git_link_is_refused(sides, tmp_path):
    head, engine, worker = sides
    blob = worker.git("rev-parse", f"{head}:a")
    tree = worker.git("mktree", stdin=f"100644 blob {blob}\t.git\n")
    worker.pack([tree], [], tmp_path / "pack")

    with pytest.raises(TransferFailed):
        engine.unpack(tmp_path / "pack")


def test_a_repository_inside_a_checkout_is_named_and_never_entered(sides, tmp_path):
    head, _, worker = sides
    inner = Repo.create(tmp_path / "worker/inner", {"b": "2"}, origin=False)
    inner.git("config", "core.fsmonitor", f"touch {tmp_path}/ran; false")

    again = worker.snapshot(worker.snapshot(head, (), ()), (), ())

    assert worker.git("ls-tree", "--name-only", "-r", again).split()[-1] == "inner"
    assert not (tmp_path / "ran").exists()
