"""An integration gate on another host, through a real sshd on loopback."""

import os

import pytest

from stores.home import Home
from tests.support.initiatives import WAIT, gate
from tests.support.sshd import Sshd
from tests.support.world import World

pytestmark = pytest.mark.host

AWKWARD = """test "$(printf %s 'a $b; `c` "é"')" = 'a $b; `c` "é"'"""


async def test_a_gate_runs_on_the_named_hosts_own_checkouts(shared, tmp_path, monkeypatch):
    there = World(tmp_path / "there", Home(tmp_path / "their-home"))
    for name, repo in (("api", shared.api), ("portal", shared.portal)):
        there.register(name, path=str(repo.colleague().path), branch="main")
    shared.api.publish({"check.sh": 'echo "via $SSH_CONNECTION"; test -e portal/ready'})
    await shared.add(gates=[gate(f"{AWKWARD} && sh api/check.sh", host=Sshd.HOST)])

    async def result():
        return (await shared.steer(WAIT)).integration_results[0]

    with Sshd(tmp_path / "sshd", FOUNDRY_HOME=there.home.root) as sshd:
        monkeypatch.setenv("PATH", str(sshd.ssh.parent), prepend=os.pathsep)
        failed = await result()
        assert (failed.passed, failed.host) == (False, Sshd.HOST)
        assert failed.output.startswith("via 127.0.0.1")
        assert f"fails on {Sshd.HOST}" in (await shared.findings())[0].text

        shared.portal.commit({"ready": ""})
        unpushed = await result()
        assert (unpushed.passed, "push them" in unpushed.output) == (False, True)

        shared.portal.git("push", "origin", "main")
        passed = await result()
        assert passed.passed
        assert passed.commits == {"api": shared.api.tip(), "portal": shared.portal.tip()}
        assert any(log.startswith(f"{Sshd.HOST}:{there.home.root}") for log in passed.logs)

    down = await result()
    assert not down.passed
    assert f"ssh {Sshd.HOST} exited 255" in down.output
