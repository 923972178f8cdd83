"""Each reader stops at its limit, and says which."""

import io
from pathlib import Path

import pytest

from engine.change.gate_file import gates_on_disk, trunk_gates
from engine.control.activity import emit
from engine.control.campaigns import definitions as campaign_definitions
from engine.gateways.agents.streams.last_object import last_object
from engine.gateways.ecosystems.manifests import npm
from engine.gateways.ecosystems.tree import Tree
from engine.gateways.git import Repository
from stores import events
from stores.errors import SettingsError
from stores.formats import limits


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def test_a_file_at_the_limit_is_read_and_one_byte_more_is_not(tmp_path):
    (tmp_path / "file").write_bytes(b"x" * 2048)
    assert len(limits.read(tmp_path / "file", 2048)) == 2048
    with pytest.raises(limits.OverLimit, match="file: larger than 1 KiB"):
        limits.read(tmp_path / "file", 2047)


def test_a_file_with_no_end_is_refused(store):
    store.home.create()
    store.home.registry.symlink_to("/dev/zero")
    assert store.settings_problems() == [f"{store.home.registry}: larger than 4 MiB"]
    with pytest.raises(SettingsError, match="larger than 4 MiB"):
        campaign_definitions.read_definition(Path("/dev/zero"))


def test_a_line_that_is_too_long_costs_only_itself():
    file = io.BytesIO(b"abc\n" + b"x" * 8 + b"\n" + b"last")
    assert list(limits.lines(file, 4)) == [b"abc\n", b"xxxx", b"last"]


async def test_a_huge_gates_file_is_never_no_gates(store, repo, monkeypatch):
    commit = repo.commit({".hone-gates.json": '{"gates": []}' + " " * limits.DOCUMENT})
    repository = await Repository.open(store.home, repo.path)
    with pytest.raises(SettingsError, match="larger than 4 MiB"):
        gates_on_disk(repo.path)
    with pytest.raises(SettingsError, match="larger than 4 MiB"):
        await trunk_gates(repository, commit)
    monkeypatch.setattr(limits, "BULK", 1 << 20)
    with pytest.raises(limits.OverLimit, match=r"\.hone-gates\.json: larger than 1 MiB"):
        await repository.file_at(commit, ".hone-gates.json")


@pytest.mark.parametrize("depth", [limits.DEPTH + 1, 300, 100_000])
def test_deep_json_is_refused_as_a_payload_and_as_an_answer(depth):
    with pytest.raises(SettingsError, match="--payload: nested more than 100 levels deep"):
        emit.parse_payload(nested(depth))
    assert last_object(nested(depth)) is None


async def test_the_deepest_payload_allowed_can_be_read_back(store):
    payload = emit.parse_payload(nested(limits.DEPTH))
    event = await emit.emit(store, "note", "system", payload)
    assert (await store.db.read(lambda tx: events.get(tx, event.id))).payload == payload


def test_a_deep_yaml_lockfile_is_refused():
    tree = Tree({"pnpm-lock.yaml": b"- " * 200_000 + b"a"})
    with pytest.raises(limits.OverLimit, match="32 levels"):
        npm.lock(tree, "pnpm-lock.yaml")
