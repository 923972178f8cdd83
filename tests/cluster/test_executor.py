"""The Nomad executor: the contract, and what only a cluster can do to a command."""

import asyncio
import json
import os
import signal

import psutil
import pytest

from engine.gateways.processes import ExitReason
from stores.errors import FoundryError
from tests.cluster.farm import NODE
from tests.support.executor_contract import STAYS, ExecutorContract, Place
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster


@pytest.fixture
def place(world, farm):
    return Place.of(world, farm.shared, farm.commands, "farm")


class TestNomad(ExecutorContract):
    pass


async def test_a_reboot_repeats_nothing_and_loses_neither_edits_nor_a_result(place, farm, cluster):
    farm.pools(farm={"only_on": "w1", "save_every_secs": 600})
    ends, stays, w1 = farm.barrier("ends"), farm.barrier("stays"), cluster.workers["w1"]
    await place.begun_and_left(f"{farm.note('cut short')}; echo half > work; {stays}", stays)
    finishing = asyncio.create_task(place.run(f"{farm.note('whole')}; {ends}; echo 42", "other"))
    await eventually(ends.is_reached)
    finishing.cancel()
    await asyncio.wait([finishing])
    ends.open()
    await eventually(lambda: list(w1.home.glob(".foundry-worker/runs/*other*/exit.json")))

    w1.power_off()
    await asyncio.to_thread(cluster.start)

    assert (await place.run("")).exit.ending is ExitReason.LOST
    assert (place.worktree / "work").read_text() == "half\n"
    assert (await place.run("", "other")).stdout.read_text() == "42\n"
    assert farm.notes() == [["cut", "short"], ["whole"]]


async def test_a_job_that_is_killed_is_replaced_and_its_command_adopted(place, farm):
    working = farm.barrier()
    running = asyncio.create_task(place.run(f"{farm.note('ran')}; {working}; echo 42"))
    await eventually(working.is_reached)
    [holder] = [
        process
        for process in psutil.Process().children(True)
        if any("worker.holder" in word for word in process.cmdline())
    ]

    os.kill(holder.pid, signal.SIGKILL)
    working.open()

    assert (await running).stdout.read_text() == "42\n"
    assert farm.notes() == [["ran"]]


async def test_nothing_of_the_engine_is_in_a_job_or_on_a_worker(place, farm, cluster, monkeypatch):
    for name in ("GH_TOKEN", "ANTHROPIC_API_KEY", "ANYTHING_ELSE"):
        monkeypatch.setenv(name, "of-the-engine-0123456789")
    working = farm.barrier()
    looks = f"env; git remote -v; ls {place.passage.git_dir} {place.passage.home} || echo unseen"
    running = asyncio.create_task(place.run(f"{looks}; echo {NODE}; {working}"))
    await eventually(working.is_reached)
    [job] = cluster.call("GET", "jobs?prefix=foundry-key&filter=Stop==false")
    specification = json.dumps(cluster.call("GET", f"job/{job['ID']}"))
    working.open()

    printed = (await running).stdout.read_text()

    assert printed.splitlines()[-2:] in (["unseen", "w1"], ["unseen", "w2"])
    assert not any(word in printed for word in ("of-the-engine", "NOMAD_", "origin"))
    assert not any(it in specification for it in ("of-the-engine", "GIVEN", str(farm.shared)))


@pytest.mark.parametrize(
    ("setting", "said"),
    [({"python": "python0"}, "python0"), ({"directory": "/proc/cache"}, "/proc/cache")],
)
async def test_a_worker_that_is_not_fit_is_named_with_the_cause(place, farm, setting, said):
    farm.pools(farm=setting)

    with pytest.raises(FoundryError, match=f"Cannot run on .*pool 'farm': .*{said}"):
        await place.run(STAYS)

    assert farm.is_left_clean()
