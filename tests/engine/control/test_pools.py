"""Naming a pool, and waiting for one. tests/cluster has all that needs a Nomad."""

import json
import socket

import pytest

from engine.control.host.pool_checks import pool_checks
from engine.control.projects.health import health_of
from engine.control.projects.registry import ProjectFields, edit_project
from engine.control.work import follow_ups, item_controls
from engine.control.work.submission import Scheduling
from engine.control.work.tasks import NewTask, submit_task
from engine.gateways.processes import resources
from stores.errors import NotFound
from tests.foundry_tui.support_seat import seated
from tests.support.engine import engine_running, finished, fresh
from tests.support.repo import GATE
from tests.support.waiting import eventually


@pytest.fixture
def describe(store):
    """A pool named `farm`, at a port of the test's own on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"

        def write(name="farm", **changes):
            store.home.create()
            store.home.hosts.write_text(
                json.dumps({"pools": {name: {"address": address} | changes}})
            )

        write()
        yield write


def submit(store, run_on=None):
    return submit_task(store, NewTask("app", "Add a file", scheduling=Scheduling(run_on=run_on)))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"address": "nomad:4646"}, "pools.farm.address: should be like https://"),
        ({"address": "http://localhost:port"}, "pools.farm.address: "),
        ({"token": "secret"}, "put the token in a file of its own"),
        ({"ca_file": "/ca.pem"}, "need an address that starts with https://"),
        ({"cert_file": "/cli.pem"}, "give both cert_file and key_file"),
        ({"constraints": [{"attribute": "meta.gpu"}]}, "as Nomad does: ${meta.gpu}"),
        ({"capasity": 9}, "did you mean 'capacity'?"),
        ({"name": "local"}, "'local' means this host"),
    ],
)
def test_a_mistake_is_named_and_the_last_good_pools_stay(store, describe, changes, complaint):
    good = store.hosts.current()
    describe(**changes)

    [problem] = store.settings_problems()
    assert complaint in problem
    assert "secret" not in problem
    assert store.hosts.current() == good


async def test_a_mistyped_pool_is_refused_wherever_it_is_given(store, world, describe):
    world.project("app", gates=[GATE | {"run_on": "mac"}])
    for attempt in (
        submit(store, "fram"),
        edit_project(store, "app", ProjectFields(run_on="fram")),
    ):
        with pytest.raises(NotFound, match=r"Unknown pool 'fram'\. Did you mean 'farm'\?"):
            await attempt
    health = await health_of(store, store.registry.read().get("app"))
    assert ["runs on 'mac', which is not" in it.detail for it in health.concerns] == [True]


async def test_work_waits_for_its_pool_and_can_be_brought_home(store, repo, describe):
    async def waits_because(reason):
        async def is_said():
            return reason in (await fresh(store, item)).reason

        await eventually(is_said, reason)

    first = await submit(store, "farm")
    await item_controls.cancel(store, [first.id])
    [item] = await follow_ups.resume(store, [first.id])
    async with engine_running(store):
        await waits_because("pool farm unavailable: http://127.0.0.1:")
        describe("renamed")
        await waits_because("hosts.json has no pool named 'farm'")
        await item_controls.cancel(store, [item.id])
        [item] = await follow_ups.resume(store, [item.id], scheduling=Scheduling(run_on="local"))
        done = await finished(store, item)
    assert (done.state, done.pool) == ("landed", None)


async def test_the_forms_offer_each_pool(store, repo, describe):
    async with seated(store) as seat:
        await seat.press("n")
        await seat.paste("Add a file")
        await seat.press("tab", "tab", "tab", "right", "right", "enter")
        await seat.sees("Runs on   farm")
        await seat.press("3", "e")
        await seat.sees("Run on")


async def test_doctor_says_that_a_pool_is_open_to_all_and_down(store, describe):
    open_to_all, down = await pool_checks(store, [])
    assert (open_to_all.status, down.status) == ("warning", "problem")
    assert "Without ACLs" in open_to_all.detail
    assert "cannot be reached" in down.detail


def test_a_backup_has_the_pools_and_not_their_tokens(world, repo, describe, tmp_path):
    (world.home.root / "nomad.token").write_text("secret")
    describe(token_file=str(world.home.root / "nomad.token"))
    world.submit("--offline")
    world.foundry("backup", tmp_path / "all.tar.gz")
    elsewhere = tmp_path / "elsewhere"
    world.foundry(
        "restore", tmp_path / "all.tar.gz", "--offline", env={"FOUNDRY_HOME": str(elsewhere)}
    )

    assert (elsewhere / "hosts.json").read_text() == world.home.hosts.read_text()
    assert not (elsewhere / "nomad.token").exists()


def test_work_on_pools_shares_ports_before_this_host_runs_out(store, monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "_PORT_BASES", range(resources._KEPT_FOR_THIS_HOST + 2))
    monkeypatch.setattr(resources, "_temp_root", lambda: tmp_path)
    remote = [resources.reserve(store.home, f"wi_{n}", on_a_pool=True) for n in range(5)]

    assert [it.port_base for it in remote] == [0, 1, 0, 1, 0]
    assert resources.reserve(store.home, "wi_here").port_base == 2
