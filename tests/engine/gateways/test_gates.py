import os
import time

import pytest

from engine.gateways import gates
from engine.gateways.gates import Shell, bounded_view
from engine.gateways.processes import Processes


@pytest.fixture
def run(tmp_path):
    async def waiting():
        pass

    async def run(script):
        processes = Processes(tmp_path / "step", "", waiting)
        return await Shell(processes, tmp_path, "wi_1").run("gate", script)

    return run


@pytest.mark.parametrize(
    ("out", "err", "kept"),
    [
        (500, 500, (100, 100)),
        (3, 500, (3, 197)),
        (500, 3, (197, 3)),
        (500, 0, (200, 0)),
        (0, 500, (0, 200)),
    ],
)
async def test_the_two_streams_share_two_hundred_lines(run, out, err, kept):
    finished = await run(f"seq 1 1 {out} | sed s/^/out/; seq 1 1 {err} | sed s/^/err/ >&2")
    lines = bounded_view(finished).splitlines()
    assert tuple(sum(line.startswith(name) for line in lines) for name in ("out", "err")) == kept
    assert ("--- stderr ---" in lines) is bool(out and err)
    assert lines[-1] == (f"err{err}" if err else f"out{out}")


async def test_a_key_runs_once_however_often_it_is_asked_for(run, tmp_path):
    first, second = await run("echo ran >> count; exit 3"), await run("echo ran >> count")
    assert (first, first.how_it_ended) == (second, "exited 3")
    assert (tmp_path / "count").read_text() == "ran\n"


def test_pruning_takes_the_stale_and_then_the_oldest(tmp_path):
    for name in ("1-stale", "2-old", "3-newer", "4-newest"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "gate.log").write_bytes(b"x" * 10)
    long_ago = time.time() - gates.OLDEST_SECONDS - 1
    os.utime(tmp_path / "1-stale", (long_ago, long_ago))
    gates.prune(tmp_path)
    assert sorted(os.listdir(tmp_path)) == ["2-old", "3-newer", "4-newest"]
    gates.prune(tmp_path, most_bytes=25)
    assert sorted(os.listdir(tmp_path)) == ["3-newer", "4-newest"]
