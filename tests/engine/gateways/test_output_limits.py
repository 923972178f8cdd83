"""Output is capped while it is written."""

import os
import shutil
import subprocess
import sys

import pytest

from engine.gateways.gates import Shell, keep_logs
from engine.gateways.git import commands
from engine.gateways.git.commands import Git, GitError
from engine.gateways.processes import passing_processes, wrapper
from stores.disk.files import last_text

MIB = 1 << 20
FLOOD = "echo first; yes 'a line of output' | head -c 51000000; echo last"


@pytest.mark.parametrize(("stream", "redirection"), [("stdout", ""), ("stderr", ">&2")])
async def test_a_gate_keeps_its_beginning_and_end_and_says_what_is_missing(
    tmp_path, stream, redirection
):
    async with passing_processes() as processes:
        finished = await Shell(processes, tmp_path, "wi_1").run("gate", f"({FLOOD}) {redirection}")
        kept = getattr(finished, stream).read_text()
        [log] = [it for it in keep_logs(tmp_path / "logs", {"g": finished}) if stream in it[-12:]]
    assert finished.ok
    assert len(kept) < 9 * MIB
    first, *middle, last = kept.splitlines()
    [note] = set(middle) - {"a line of output"}
    dropped = 51_000_011 - (len(kept) - len(note) - 1)
    assert (first, note, last) == ("first", f"[Foundry dropped {dropped:,} bytes here]", "last")
    assert (tmp_path / log).read_text() == kept


async def test_output_within_the_limit_is_kept_exactly(tmp_path):
    async with passing_processes() as processes:
        finished = await Shell(processes, tmp_path, "").run("gate", "seq 1000000")
        whole = finished.stdout.read_text() == "".join(f"{n + 1}\n" for n in range(1_000_000))
    assert whole


@pytest.mark.parametrize("size", [1, 5, 7, 100])
def test_the_cut_falls_between_lines_however_the_output_arrives(tmp_path, size):
    printed = b"0123456789\n" * 10
    with (tmp_path / "out").open("wb") as file:
        output = wrapper._Output(file.fileno(), head=13, tail=13)
        for start in range(0, len(printed), size):
            output._take(printed[start : start + size])
        output.start()
        output.finish()
    kept = "0123456789\n0123456789\n[Foundry dropped 77 bytes here]\n0123456789\n"
    assert (tmp_path / "out").read_text() == kept


def test_a_nearly_full_disk_is_not_filled(tmp_path):
    """The wrapper's own function, asking a file system that has a mebibyte free."""
    script = f"""
import os, sys, types
from engine.gateways.processes import wrapper
os.fstatvfs = lambda _: types.SimpleNamespace(f_bavail=1, f_frsize={MIB}, f_blocks=64)
sys.exit(wrapper.relay(["sh", "-c", {FLOOD!r}], dict(os.environ), {4 * MIB}))
"""
    with (tmp_path / "out").open("wb") as out:
        subprocess.run([sys.executable, "-c", script], stdout=out, check=True)
    assert (tmp_path / "out").stat().st_size < 2 * MIB
    assert (tmp_path / "out").read_text().endswith("output\nlast\n")


async def test_what_a_hook_prints_is_capped_too(repo, tmp_path, monkeypatch):
    sizes = []

    def measured(file, limit):
        sizes.append(os.fstat(file.fileno()).st_size)
        return last_text(file, limit)

    monkeypatch.setattr(commands, "last_text", measured)
    repo.hook("pre-commit", f"{FLOOD}; exit 1")
    owner = ["user.name=Owner", "user.email=owner@example.com"]
    with pytest.raises(GitError, match="output\nlast"):
        await Git(repo.path, tmp_path / "lock").write(
            "commit", "--allow-empty", "-m", "Try", settings=owner, hooks=True
        )
    assert 0 < sum(sizes) < MIB


def test_a_gate_that_never_stops_printing_is_capped_without_an_engine_and_can_be_stopped(world):
    begun, barrier = world.barrier("begun"), world.barrier()
    gate = {"name": "yes", "command": f"{begun}; {FLOOD}; {barrier}; yes", "required": True}
    repo = world.project("app", gates=[gate])
    engine = world.engine()
    item_id = world.submit()
    begun.wait()
    engine.kill()
    begun.open()
    barrier.wait()
    assert sum(map(os.path.getsize, world.home.steps.glob("*/*/*/std*"))) < 9 * MIB
    barrier.open()
    world.foundry("queue", "stop", item_id)
    item = world.finished(item_id)
    assert item["state"] == "cancelled"
    assert f"{item_id}.txt" in repo.files(item["preservation_ref"])


def test_an_agent_that_floods_is_ended_with_its_work_and_its_cost_kept(world, repo):
    world.agent(
        """touch new; echo '{"cost_usd": 2}' > "$FOUNDRY_USAGE_FILE"
        yes "$(printf %0999d 0)" | head -c 400000000"""
    )
    item = world.task(code=3)
    assert "printing more than 144 MiB" in item["reason"]
    assert "new" in repo.files(item["preservation_ref"])
    assert world.query("SELECT usd FROM agent_sessions") == [2]
    [transcript] = world.home.agent_sessions.glob("*.jsonl")
    assert 100 * MIB < transcript.stat().st_size < 145 * MIB
    shutil.rmtree(world.home.agent_sessions)
