"""What the client assumes of Nomad's API, held to the real one."""

import asyncio
import secrets

import pytest

from engine.gateways.nomad.client import Nomad
from engine.gateways.nomad.errors import (
    ClusterError,
    ClusterNotSetUp,
    ClusterRefused,
    ClusterUnavailable,
)
from engine.gateways.nomad.jobs import JOB_PREFIX
from stores.settings.hosts import Pool
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

SLEEP = ["/bin/sleep", "600"]


def client(cluster, **changes):
    return Nomad(Pool.model_validate(cluster.pool(**changes)))


@pytest.fixture
def job():
    return JOB_PREFIX + secrets.token_hex(4)


async def reaching(nomad, job, status):
    async def allocation():
        found = await nomad.allocations(job)
        return found and found[0].client_status == status and found[0]

    return await eventually(allocation, f"the job to be {status}")


async def test_a_job_is_taken_once_by_a_worker_that_cannot_see_the_engine(cluster, job, tmp_path):
    places = [tmp_path, __file__, cluster.workers["w1"].home, cluster.workers["w2"].home]
    looking = ["sh", "-c", 'ls -d "$@" 2>/dev/null; echo over >&2; exit 3', "sh", *map(str, places)]
    async with client(cluster, only_on="w2", tls_server_name="server.global.nomad") as nomad:
        assert await nomad.allocations(job) == []
        assert [await nomad.submit(job, SLEEP) for _ in "12"] == [True, False]
        running = await reaching(nomad, job, "running")

        assert running.node_name == "w2"
        assert [it.job_id for it in await nomad.live_allocations()] == [job]
        async with nomad.exec(running.id, looking) as session:
            await session.close_stdin()
            assert await session.receive() == f"{places[-1]}\n".encode()
            with pytest.raises(ClusterUnavailable, match=r"\(exit 3\): over"):
                await session.receive()


async def test_a_link_carries_any_bytes_and_ends_with_its_worker(cluster, job):
    worker, data = cluster.workers["w1"], secrets.token_bytes(600_000)
    async with client(cluster) as nomad:
        node = next(it.id for it in await nomad.nodes() if it.name == "w1" and it.takes_work)
        await nomad.submit(job, SLEEP, node=node)
        running = await reaching(nomad, job, "running")
        async with nomad.exec(running.id, ["cat"]) as session:
            sending, echoed = asyncio.create_task(session.send(data)), b""
            while len(echoed) < len(data):
                echoed += await session.receive()
            await sending
            assert echoed == data

            worker.kill_agent()
            with pytest.raises(ClusterUnavailable):
                await session.receive()
        with pytest.raises(ClusterUnavailable):
            async with nomad.exec(running.id, ["cat"]) as session:
                await session.receive()
        assert SLEEP in worker.commands()

        cluster.start()
        for _ in "12":
            await nomad.stop(job)
    await eventually(lambda: SLEEP not in worker.commands(), "the task to end")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"only_on": "w9"}, "no worker passes: ${meta.label} = w9"),
        ({"resources": {"cpu": 9000}}, "no worker has enough free cpu"),
        ({"driver": "docker"}, "no worker passes: missing drivers"),
        ({"datacenters": ["mars"]}, "no worker is ready in datacenter mars"),
    ],
)
async def test_a_job_that_fits_nowhere_says_why(cluster, job, changes, reason):
    async with client(cluster, **changes) as nomad:
        assert await nomad.why_no_room() == reason
        await nomad.submit(job, ["true"])
        assert await eventually(lambda: nomad.why_waiting(job)) == reason


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"token_file": None}, ClusterNotSetUp, "denies POST /v1/jobs"),
        ({"ca_file": None}, ClusterNotSetUp, "not trusted"),
        ({"tls_server_name": "other.example"}, ClusterNotSetUp, "not trusted"),
        ({"cert_file": None, "key_file": None}, ClusterError, "a client certificate"),
        ({"key_file": "/dev/null"}, ClusterNotSetUp, "not usable as PEM"),
        ({"node_pool": "absent"}, ClusterRefused, "nonexistent node pool"),
        ({"address": "https://127.0.0.1:1"}, ClusterUnavailable, "cannot be reached"),
    ],
)
async def test_each_fault_is_told_apart(cluster, job, changes, kind, words):
    async with client(cluster, **changes) as nomad:
        with pytest.raises(kind, match=words):
            await nomad.submit(job, ["true"])
