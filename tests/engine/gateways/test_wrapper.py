"""The wrapper that every agent and gate runs under."""

import os
import signal
import sys

import pytest

from engine.control.host import doctor
from engine.gateways.processes import Command, passing_processes, wrapper

WITHOUT_SETSID = """
def refuse(*args, **options):
    raise NotImplementedError("posix_spawnp: setsid unavailable on this platform")
os.posix_spawn = os.posix_spawnp = refuse
"""
WITHOUT_CTYPES = "sys.modules['_ctypes'] = None"
STATIC = """
import ctypes
def refuse(*args):
    raise OSError("Dynamic loading not supported")
ctypes.CDLL = refuse
"""
BROKEN = "del os.waitstatus_to_exitcode"


@pytest.fixture
def python_that(tmp_path, monkeypatch):
    """Wrappers run on a Python that is built differently."""

    def build(difference):
        python = tmp_path / "python"
        python.write_text(
            f"#!{sys.executable} -IS\nimport os, runpy, sys\n{difference}\n"
            "while not sys.argv[0].endswith('.py'):\n    del sys.argv[0]\n"
            "runpy.run_path(sys.argv[0], run_name='__main__')\n"
        )
        python.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(python))

    return build


async def run(tmp_path, *argv):
    command = Command(argv=argv, cwd=tmp_path, env=dict(os.environ), timeout=60)
    async with passing_processes() as processes:
        finished = await processes.run("it", command)
        return finished.how_it_ended, finished.stdout.read_text() + finished.stderr.read_text()


@pytest.mark.parametrize("build", [WITHOUT_SETSID, WITHOUT_CTYPES, STATIC], ids=range(3))
async def test_no_optional_part_of_python_is_needed(tmp_path, python_that, build):
    leads_a_session = (sys.executable, "-c", "import os; print(os.getsid(0) == os.getpid())")
    python_that(build)
    assert await run(tmp_path, *leads_a_session) == ("exited 0", "True\n")


async def test_a_wrapper_that_crashes_says_why(tmp_path, python_that):
    python_that(BROKEN)
    ending, _ = await run(tmp_path, "true")
    assert "wrapper crashed: AttributeError" in ending
    assert "waitstatus_to_exitcode" in ending


async def test_a_missing_program_is_named(tmp_path):
    said = "cannot run no-such-program: No such file or directory\n"
    assert await run(tmp_path, "no-such-program") == ("exited 127", said)


async def test_a_signal_that_foundry_ignores_reaches_the_command(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        ending, _ = await run(tmp_path, "sh", "-c", "kill -HUP $$")
    finally:
        signal.signal(signal.SIGHUP, before)
    assert ending == "was killed by signal 1"


async def test_doctor_starts_a_wrapped_process(store, python_that):
    async def check():
        return next(it for it in await doctor.examine(store) if it.subject == "processes")

    assert (await check()).status == "ok"
    python_that(BROKEN)
    broken = await check()
    assert broken.status == "problem"
    assert "AttributeError" in broken.detail


def test_a_parent_is_ended_before_its_child_whatever_their_pids(monkeypatch):
    """Or a shell would report its child's death, and run what comes next."""
    top = 1 << 30
    table = {top + 1: (top + 2, 0, True), top + 2: (top + 3, 0, True), top + 3: (1, 0, True)}
    monkeypatch.setattr(wrapper, "_process_table", lambda _: table)
    assert wrapper._family("marker", set()) == [top + 3, top + 2, top + 1]
