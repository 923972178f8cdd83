"""The control centre in a real terminal, which may be lost, stall or be lent out."""

import base64
import json
import re
import shlex
import signal

import psutil
import pytest

from stores.disk.locks import holder
from tests.foundry_tui.support_terminal import ESCAPE, Terminal
from tests.support.campaigns import advance, definition, in_turn, proved
from tests.support.waiting import until
from tests.support.world import COMPLETE, QUESTION, WRITES_A_FILE

LEAVES_THE_SCREEN = b"\x1b[?1049l"
CHATTER = '(n=0; while sleep 0.02; do n=$((n+1)); seq -s " $n " 300; done) &'
HOSTILE = "[/] [@click=app.quit]x[/] \x1b[2J\x1b]52;c;cHduZWQ=\x07\x1bc\x9b2J"
CONTROL_CODES = re.compile(r"\x1b\[2J|\x1b\]52|\x1bc|\x9b|\x00")


@pytest.fixture
def barrier(world, repo):
    """The agent waits here."""
    barrier = world.barrier()
    world.agent(f"{barrier}; {WRITES_A_FILE}")
    return barrier


def lands_with_one_agent_run(world, barrier, item):
    barrier.open()
    return world.finished(item)["state"] == "landed" and world.calls() == ["execution", "review"]


def test_a_2_enter_typed_before_the_first_frame_is_drawn(world, repo):
    world.agent(review=QUESTION)
    asked = world.task(code=3)["id"]
    world.agent(review=COMPLETE)
    with Terminal() as terminal:
        until(lambda: terminal.read() and b"\x1b[?25l" in terminal.received, "raw mode")
        terminal.type("a2\r")
        terminal.sees("Nothing needs you", "✓ Landed")
    assert "answered: Drop it" in world.prompt(world.item(asked)["followed_by"])


@pytest.mark.parametrize("ending", ["q", "SIGTERM"])
def test_leaving_hands_work_over_and_says_so(world, barrier, ending):
    item = world.submit("--offline")
    with Terminal() as terminal:
        terminal.sees("engine here", "execution by scripted")
        terminal.type("q") if ending == "q" else terminal.process.send_signal(signal.SIGTERM)
        assert terminal.exit_code() == 0
        farewell = terminal.received.rpartition(LEAVES_THE_SCREEN)[2]
    assert b"Handed 1 running item to a background engine" in farewell
    assert lands_with_one_agent_run(world, barrier, item)


@pytest.mark.parametrize("signalled", [True, False], ids=["with SIGHUP", "without"])
def test_work_outlives_a_hang_up_and_the_screen_reattaches(world, barrier, signalled):
    item = world.submit("--offline")
    with Terminal(controlling=signalled) as terminal:
        terminal.sees("engine here", "execution by scripted")
        terminal.hang_up()
        assert terminal.exit_code() == 0
    detached = until(lambda: holder(world.home.engine_lock), "a detached engine")
    with Terminal() as terminal:
        terminal.sees(f"engine detached, pid {detached}", "Running 1")
        assert lands_with_one_agent_run(world, barrier, item)
        terminal.sees("✓ Landed", "engine here")


@pytest.mark.parametrize("then", ["reads again", "hangs up"])
def test_a_terminal_that_stops_reading_stalls_no_work(world, barrier, then):
    world.agent(f"{CHATTER} {barrier}; {WRITES_A_FILE}")
    item = world.submit("--offline")
    with Terminal() as terminal:
        terminal.sees("execution by scripted")
        terminal.type("\r")
        terminal.sees("following")
        until(terminal.is_full, "the terminal to fill")
        terminal.type("y" * 60)  # Each is a write, and together they outnumber Textual's queue.
        assert lands_with_one_agent_run(world, barrier, item)
        assert holder(world.home.engine_lock) == terminal.process.pid
        if then == "reads again":
            terminal.sees("running 0/2", "✓ app")
            terminal.type("q")
        else:
            terminal.hang_up()
        assert terminal.exit_code() == 0


def test_attaching_to_a_headless_engine_and_taking_over(world, barrier):
    headless = world.engine()
    item = world.submit()
    with Terminal() as terminal:
        terminal.sees(f"engine headless, pid {headless.pid}", "execution by scripted")
        headless.terminate()
        terminal.sees("engine here")
        assert lands_with_one_agent_run(world, barrier, item)
        terminal.sees("✓ Landed")
        again = world.engine()
        terminal.sees(f"engine headless, pid {again.pid}")


def test_a_shell_in_the_worktree_and_copying_an_id(world, barrier):
    item = world.submit("--offline")
    with Terminal(env={"SHELL": "/bin/sh"}) as terminal:
        terminal.sees("execution by scripted")
        worktree, where = world.item(item)["worktree"], world.root / "where"
        terminal.type("!")
        terminal.sees("A shell in")
        terminal.type(f"pwd > {shlex.quote(str(where))}; cd /\n")
        until(lambda: where.exists() and where.read_text().strip() == worktree, "the shell")
        assert lands_with_one_agent_run(world, barrier, item)  # The engine carries on meanwhile.
        terminal.type("exit\n")
        terminal.sees("✓ Landed")
        terminal.type("y")
        copied = b"\x1b]52;c;" + base64.b64encode(item.encode())
        until(lambda: terminal.text() and copied in terminal.received, "the clipboard code")


def test_a_hang_up_while_in_a_shell_still_hands_over(world, barrier):
    item = world.submit("--offline")
    with Terminal(env={"SHELL": "/bin/sh"}) as terminal:
        terminal.sees("execution by scripted")
        terminal.type("!")
        terminal.sees("A shell in")
        terminal.hang_up()
        assert terminal.exit_code() == 0
    assert lands_with_one_agent_run(world, barrier, item)


def test_no_color_means_no_colour_codes(world, repo):
    world.submit("--offline")
    with Terminal("--offline", env={"NO_COLOR": "1"}) as terminal:
        terminal.sees("▸ ○ app")
        terminal.type("n")
        terminal.sees("▸ Objective")
    assert not re.search(rb"\x1b\[(\d+;)*([34][0-8]|9[0-7]|10[0-7])(;\d+)*m", terminal.received)


def test_an_answer_written_in_the_editor(world, repo):
    world.agent(review=QUESTION)
    asked = world.task(code=3)["id"]
    editor = """sh -c 'printf ", said the editor" >> "$0"'"""
    with Terminal("--offline", env={"EDITOR": editor}) as terminal:
        terminal.sees("Needs you 1")
        terminal.type("aNeither\x07")
        terminal.sees("Neither, said the editor")
        terminal.type("\r")
        terminal.sees("Queued 1")
    [ruling] = world.events("execution_requested")[-1]["payload"]["guidance"]
    assert ruling.endswith("Neither, said the editor")
    assert world.item(asked)["followed_by"]


def test_hostile_text_stays_text_in_every_widget(world):
    hostile = world.root / "hostile"
    hostile.write_text(f"{HOSTILE}\0\n")
    name, cat = "[@click=app.quit]p\x1bc", f"cat {shlex.quote(str(hostile))}"
    gate = {"name": HOSTILE, "command": f"{cat}; false # {HOSTILE}", "required": True}
    repo = world.repository("app", gates=[gate])
    world.register(name, path=str(repo.path), branch="main", agent="scripted", notes=HOSTILE)
    asks = QUESTION | {"finding": HOSTILE, "options": [HOSTILE], "summary": HOSTILE}
    world.agent(f"{cat}; {cat} | tr -d '\\0' > '[b]\x1bc.txt'", asks)
    with Terminal() as terminal:
        terminal.sees("engine here")
        world.submit(project=name, objective=HOSTILE)
        terminal.sees("needs you", "Needs you 1")
        for keys, landmark in [
            ("a", "Evidence"),
            (f"{ESCAPE}l", "Land this item?"),
            (f"{ESCAPE}\r", "[Summary]"),
            *(("\t", f"[{page}]") for page in ("Transcript", "Diff", "Gates", "Review", "Events")),
            ("zt", "Steps"),
            ("e", "Every event"),
            ("3", "Recent work"),
            ("e", "Setup"),
            (f"{ESCAPE}n\x1b[200~{HOSTILE.replace(chr(27), '')}\x1b[201~", "Objective"),
        ]:
            terminal.type(keys)
            terminal.sees(landmark, "[/] [@click=app.quit]x[/]")
        world.home.pacing.write_text('{"\\u001bc[/]": 1, "max_running": "\\u001bc"}')
        terminal.type(ESCAPE)
        terminal.sees("! pacing.json")
        assert terminal.process.poll() is None
    assert not CONTROL_CODES.search(terminal.received.decode())


def test_hostile_text_stays_text_in_campaigns_outages_and_spend(world):
    name = "[@click=app.quit]p\x1bc"
    repo = world.repository("app")
    world.register(name, path=str(repo.path), branch="main", agent="scripted")
    (said := world.root / "hostile").write_text(f"{HOSTILE}\0\n")
    cat = f"cat {shlex.quote(str(said))}"
    evidence = [
        {"kind": "review", "statement": HOSTILE},
        {"kind": "gate", "command": f"{cat}; false # {HOSTILE}"},
    ]
    words = {"mission": HOSTILE, "escalation": [HOSTILE], "authorized_by": HOSTILE}
    (file := world.root / "adopt.json").write_text(
        json.dumps(definition(project=name, done_evidence=evidence, **words))
    )
    asks = QUESTION | {"finding": HOSTILE, "options": [HOSTILE]}
    forms = in_turn(advance(HOSTILE) | {"reason": HOSTILE}, f"{cat} >&2; exit 75")
    world.agent(proved(), asks, formation=forms)
    world.foundry("campaign", "add", file)
    with Terminal() as terminal:
        for keys, landmark in [
            ("2s", "Escalated"),
            ("1", "1 ? asked"),
            ("a", "Evidence"),
            ("1\r", "! scripted"),
            ("ka", "work again?"),
            (f"{ESCAPE}2", "Your decisions"),
            ("\t\tG", "Reasoning"),
            ("N", "Dollar cap"),
        ]:
            terminal.sees("engine here")
            terminal.type(keys)
            terminal.sees(landmark, "[/] [@click=app.quit]x[/]")
        terminal.type(f"{ESCAPE}7")
        terminal.sees("By project", "[@click=app")
    assert not CONTROL_CODES.search(terminal.received.decode())


def test_the_demo_fills_every_pane_and_leaves_nothing_behind(tmp_path):
    with Terminal("demo", env={"TMPDIR": str(tmp_path)}) as terminal:
        terminal.sees("scripted agent", "Needs you 3", "Running", "Queued", "Settled 1 · 1 new")
        terminal.type("ja2\r")
        terminal.sees("✓ config-kit")
        terminal.type("2")
        terminal.sees("Initiative, escalated", "What about parcels")
        terminal.type("a1\r")
        terminal.sees("Looks done")
        terminal.type("a1\r")
        terminal.sees("Initiative, completed")
        terminal.type("g")
        terminal.sees("Is a repeated key an error?", "Escalated")
        terminal.type("a2\r")
        terminal.sees("Completed", "3 ✓ landed")
        terminal.type("q")
        assert terminal.exit_code() == 0
    assert b"Handed" not in terminal.received
    assert not list(tmp_path.iterdir())

    def survivors():
        environments = (it.info["environ"] or {} for it in psutil.process_iter(["environ"]))
        return [it for it in environments if it.get("TMPDIR") == str(tmp_path)]

    until(lambda: not survivors(), "its processes to end")
