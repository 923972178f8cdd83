"""Admission, `foundry hosts` and `foundry doctor`, on the real cluster."""

import pytest

from tests.cluster.nomad_cluster import POLICY
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import until

pytestmark = pytest.mark.cluster


def names(pool):
    return [worker["name"] for worker in pool["workers"]]


def test_work_waits_unstarted_while_its_pool_is_down_or_full_and_then_lands(farm, cluster):
    world = farm.world
    farm.project()
    farm.pools(farm={"resources": {"cpu": 9000}})
    cluster.server.kill_agent()
    item = world.submit()

    def waits_because(reason):
        until(lambda: reason in world.item(item)["reason"], reason)
        assert world.item(item)["state"] == "queued"

    waits_because(f"pool farm unavailable: {cluster.address} cannot be reached")
    assert world.task("--run-on", "local")["state"] == "landed"
    cluster.start()
    waits_because("pool farm has no room: no worker has enough free cpu")
    [pool] = world.foundry("hosts", "--json").json["pools"]
    assert (pool["state"], pool["running"], pool["waiting"]) == ("no_room", 0, 1)

    farm.pools(farm={})
    done = world.finished(item)
    assert (done["state"], done["pool"]) == ("landed", "farm")


async def test_hosts_shows_each_pool_with_its_own_workers(world, store, cluster):
    world.project("app", run_on="second")
    pools = {"both": cluster.pool(), "second": cluster.pool(only_on="w2")}
    cluster.write_hosts(world.home, **pools, shut=cluster.pool(token_file=None))

    both, second, shut = world.foundry("hosts", "--json").json["pools"]
    assert (both["state"], names(both), both["projects"]) == ("ready", ["w1", "w2"], [])
    assert (second["state"], names(second), second["projects"]) == ("ready", ["w2"], ["app"])
    assert (shut["state"], names(shut)) == ("unavailable", [])
    assert f"✓ second  0/8 running  {cluster.address}\n  for app" in world.foundry("hosts").out
    async with seated(store) as seat:
        await seat.press("H")
        await seat.sees("✓ second  0/8 running", "w2  ready", "✗ shut", "token_file")


def test_doctor_runs_a_probe_on_each_worker_and_says_what_is_wrong(world, cluster, tmp_path):
    rules = POLICY.read_text().replace(', "alloc-exec", "alloc-node-exec"', "")
    weak = cluster.token_for("weak", rules).strip()
    (tmp_path / "weak").write_text(weak)
    world.project("app", run_on="agentless")
    world.providers(scripted={"command": ["no-such-agent"]})
    faults = {
        "agentless": ({}, "it lacks no-such-agent"),
        "pythonless": ({"python": "python1"}, "a probe could not start"),
        "diskless": ({"directory": "/usr/foundry"}, "/usr/foundry: Permission denied"),
        "weak": ({"token_file": str(tmp_path / "weak")}, "denies alloc exec"),
    }
    pools = {name: cluster.pool(only_on="w1", **it) for name, (it, _) in faults.items()}
    cluster.write_hosts(world.home, good=cluster.pool(), **pools)

    said = world.foundry("doctor", "--json", code=1)

    checks = {check["subject"]: check for check in said.json["checks"]}
    assert checks["pool good"]["detail"] == f"2 of 2 workers ready at {cluster.address}"
    assert [checks[f"good/{it}"]["status"] for it in cluster.workers] == ["ok", "ok"]
    problems = {name: it["detail"] for name, it in checks.items() if it["status"] == "problem"}
    assert problems.keys() == {f"{name}/w1" for name in faults}
    for name, (_, words) in faults.items():
        assert words in problems[f"{name}/w1"]
    assert "the pool's python" in checks["pythonless/w1"]["fix"]
    assert weak not in said.out
    assert [job for job in cluster.call("GET", "jobs") if "probe" in job["ID"]] == []


def test_the_manual_gives_the_policy_that_is_tested():
    assert f"```hcl\n{POLICY.read_text()}```" in (POLICY.parents[2] / "docs/hosts.md").read_text()
