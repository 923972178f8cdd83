"""The control centre through a real sshd, on a link that is cut."""

import pytest

from stores.disk.locks import holder
from tests.foundry_tui.support_terminal import Terminal
from tests.support.sshd import Sshd
from tests.support.waiting import until
from tests.support.world import WRITES_A_FILE

pytestmark = pytest.mark.host


@pytest.mark.parametrize("cut", ["at the client", "at the server"])
def test_a_task_outlives_the_link_and_the_screen_reattaches(world, repo, cut):
    barrier = world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    with Sshd(world.root / "sshd", FOUNDRY_HOME=world.home.root) as sshd:
        log_in = [sshd.ssh, "-t", sshd.HOST, "foundry"]
        with Terminal(command=log_in) as terminal:
            terminal.sees("engine here")
            terminal.type("n")
            terminal.sees("Landing")
            terminal.type("Add a file\r")
            terminal.sees("execution by scripted")
            barrier.wait()
            first = holder(world.home.engine_lock)
            for process in sshd.connections() if cut == "at the server" else [terminal.process]:
                process.kill()
        until(lambda: holder(world.home.engine_lock) not in (None, first), "a detached engine")

        with Terminal(command=log_in) as terminal:
            terminal.sees("engine detached", "Running 1")
            barrier.open()
            terminal.sees("✓ Landed", "engine here")
            terminal.type("q")
            assert terminal.exit_code() == 0

    [item] = world.query("SELECT id FROM items")
    assert (world.calls(), f"{item}.txt" in repo.files()) == (["execution", "review"], True)
