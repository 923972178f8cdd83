"""Work outlives the engine, and nothing outlives the work."""

import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from stores.disk.locks import holder, is_held
from tests.support.repo import GATE
from tests.support.waiting import until

STUBBORN = (
    "import os, signal, sys, time\n"
    "os.fork() and os._exit(0)\n"
    "os.setsid()\n"
    "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
    "open(sys.argv[1], 'w').write(str(os.getpid()))\n"
    "while True: open('noise.txt', 'a').write('x'); time.sleep(0.01)\n"
)


@pytest.mark.parametrize("during", ["agent", "gate", "reviewer", "commit hook", "push", "merge"])
def test_killing_the_engine_repeats_nothing(world, during):
    barrier, ran = world.barrier(), world.root / "ran"
    pause = {during: f"{barrier}; "}.get
    gate = GATE | {"command": f"{pause('gate', '')}echo gate >> {ran}"}
    repo = world.project("app", gates=[gate], push=True)
    repo.hook("pre-commit", f"{pause('commit hook', '')}true")
    repo.hook("post-merge", f"{pause('merge', '')}echo merge >> {ran}")
    repo.origin.hook("pre-receive", f"{pause('push', '')}echo push >> {ran}")
    world.agent(
        f"{pause('agent', '')}echo hello > greeting.txt",
        f'{pause("reviewer", "")}echo \'{{"verdict": "complete"}}\'',
    )
    first = world.engine()
    item_id = world.submit()
    barrier.wait()

    first.kill()
    first.wait()
    second = world.spawn("headless", "--until-idle")
    until(lambda: holder(world.home.engine_lock) == second.pid)
    barrier.open()

    assert second.wait() == 0
    item = world.item(item_id)
    assert (item["state"], item["pushed"]) == ("landed", True)
    assert world.calls() == ["execution", "review"]
    assert ran.read_text().split() == ["gate", "push", "merge"]
    assert repo.subjects() == repo.origin.subjects() == ["Add a file", "Start"]
    assert (repo.status(), repo.worktrees()) == ("", [])
    assert len(world.events("agent_session_ended")) == 2


def test_an_agent_finishes_while_no_engine_runs_and_a_waiting_command_starts_one(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    waiting = world.spawn("task", "app", "Add a file")
    barrier.wait()
    psutil.Process(holder(world.home.engine_lock)).kill()
    barrier.open()
    assert waiting.wait() == 0
    assert world.calls() == ["execution", "review"]


def test_ctrl_c_stops_the_watching_and_not_the_work(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    waiting = world.spawn("task", "app", "Add a file")
    barrier.wait()
    waiting.send_signal(signal.SIGINT)
    assert waiting.wait() == 130
    assert "The work carries on" in waiting.log.read_text()
    barrier.open()
    [item_id] = world.query("SELECT id FROM items")
    assert world.finished(item_id)["state"] == "landed"


@pytest.mark.parametrize(("losses", "state"), [(1, "landed"), (2, "failed")])
def test_a_lost_agent_is_started_once_more_in_the_same_worktree(world, repo, losses, state):
    world.agent(
        f"echo run >> runs.txt; [ $(wc -l < runs.txt) -gt {losses} ] && exit;"
        " kill -9 $PPID; sleep 1000"
    )
    item = world.task(code=None)
    assert item["state"] == state
    assert repo.show("runs.txt", item.get("preservation_ref")) == "run\nrun"
    statuses = [session["status"] for session in item["agent_sessions"]]
    assert statuses[:2] == ["interrupted", "ok" if losses == 1 else "interrupted"]
    world.quiet()


@pytest.mark.parametrize("ending", ["exits", "is stopped"])
def test_a_stubborn_child_is_gone_before_gates_or_cleanup_and_a_bystander_is_not(world, ending):
    pid_file, barrier = world.root / "stubborn.pid", world.barrier()
    repo = world.project("app", gates=[GATE | {"command": f"! kill -0 $(cat {pid_file})"}])
    world.agent(
        f"env -i {sys.executable} -c {shlex.quote(STUBBORN)} {pid_file};"
        f" until [ -s noise.txt ]; do sleep 0.05; done; {barrier}"
    )
    item_id = world.submit()
    barrier.wait()
    worktree = world.item(item_id)["worktree"]
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=worktree) as bystander:
        if ending == "exits":
            barrier.open()
        else:
            world.foundry("queue", "stop", item_id)
        item = world.finished(item_id)
        assert bystander.poll() is None
    assert item["state"] == ("landed" if ending == "exits" else "cancelled")
    assert not psutil.pid_exists(int(pid_file.read_text()))
    assert (Path(worktree).exists(), repo.worktrees()) == (False, [])


def test_huge_prompts_lines_and_gate_output_take_bounded_memory(world):
    flood = "yes 'a line of compiler output' | head -c 1000000000; echo 'the real error'; exit 1"
    repo = world.project(
        "app", gates=[GATE, {"name": "flood", "command": flood, "required": False}]
    )
    world.agent(
        "head -c 10000000 /dev/zero | tr '\\0' x; printf '\\n\\377\\376 done\\n'; touch new"
    )
    engine = world.engine()
    objective = "Add a file. " + "Some background. " * 62_000

    item = world.task(objective="-", stdin=objective)

    assert objective.strip() in world.prompt(item["id"])
    assert "new" in repo.files()
    result = item["gate_results"][1]
    assert result["output"].endswith("the real error")
    assert len(result["output"].splitlines()) == 200
    log = Path(result["logs"][0])
    assert log.stat().st_size < 8.1 * 2**20
    head, _, rest = log.read_text().partition("[Foundry dropped ")
    dropped, _, tail = rest.partition(" bytes here]\n")
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == 1_000_000_015
    assert "\ufffd\ufffd done" in world.foundry("queue", "log", item["id"]).out
    if sys.platform == "linux":
        status = Path(f"/proc/{engine.pid}/status").read_text()
        assert int(status.partition("VmHWM:")[2].split()[0]) < 250_000
    assert not list(world.home.steps.glob("*"))


def test_of_two_engines_started_together_one_runs_and_the_other_names_it(world):
    pair = [world.spawn("headless"), world.spawn("headless")]
    [loser] = until(lambda: [process for process in pair if process.poll() is not None])
    [winner] = [process for process in pair if process is not loser]
    assert loser.returncode == 1
    assert f"pid {winner.pid}" in loser.log.read_text()
    until(lambda: holder(world.home.engine_lock) == winner.pid)
    winner.terminate()
    assert winner.wait() == 0
    assert not is_held(world.home.engine_lock)


def test_a_detached_engine_yields_to_a_lasting_one_in_mid_task(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    item_id = world.submit()
    barrier.wait()
    detached = psutil.Process(holder(world.home.engine_lock))
    lasting = world.engine()
    until(lambda: detached not in world.processes())
    barrier.open()
    assert world.finished(item_id)["state"] == "landed"
    assert world.calls() == ["execution", "review"]
    until(lambda: "work_item_settled: landed" in lasting.log.read_text())


def test_a_headless_engine_that_loses_its_terminal_hands_over(world, repo):
    barrier = world.barrier()
    world.agent(f"{barrier}; touch new")
    engine = world.engine()
    item_id = world.submit()
    barrier.wait()
    engine.send_signal(signal.SIGHUP)
    assert engine.wait() == 0
    barrier.open()
    assert world.finished(item_id)["state"] == "landed"


def test_offline_starts_no_engine_and_the_queue_says_so(world, repo):
    item = world.task("--offline")
    assert (item["state"], item["reason"]) == ("queued", "ready")
    assert "no engine is running" in world.foundry("queue").err
    assert not world.processes()
