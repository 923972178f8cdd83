"""Whatever takes a person's words refuses too many, by whichever door they come."""

import json
import os
import resource
import subprocess

import pytest

from engine.control.activity import emit
from engine.control.upkeep import improvement
from engine.control.work import follow_ups, item_controls, workflows
from engine.control.work.tasks import NewTask, submit_task
from stores.errors import FoundryError
from stores.missions.campaigns import Budget

HUGE = "é" * 2_200_000
CONTROLS = {
    "objective": lambda store: submit_task(store, NewTask("app", HUGE)),
    "origin": lambda store: submit_task(store, NewTask("app", "Add", origin=HUGE)),
    "note": lambda store: follow_ups.resume(store, ["wi_"], note=HUGE),
    "decision": lambda store: follow_ups.decide(store, ["wi_"], HUGE),
    "revert": lambda store: follow_ups.revert(store, ["wi_"], HUGE),
    "close": lambda store: item_controls.close(store, ["wi_"], HUGE),
    "direction": lambda store: improvement.iterate(store, "app", direction=HUGE),
    "payload": lambda store: emit.emit(store, "greet_requested", "app", {"name": HUGE}),
    "variable": lambda store: workflows.start(
        store, "fix-until-green", "app", {"goal": HUGE}, Budget()
    ),
}


@pytest.mark.parametrize("control", CONTROLS)
async def test_too_much_text_is_refused_and_nothing_is_recorded(world, repo, store, control):
    with pytest.raises(FoundryError, match="larger than 4 MiB"):
        await CONTROLS[control](store)
    assert await store.db.read(lambda tx: tx.execute("SELECT 1 FROM events").fetchone()) is None


@pytest.mark.parametrize("command", [("task", "app", "-"), ("initiative", "integrate")])
def test_standard_input_without_end(world, repo, command):
    with open("/dev/zero", "rb") as zeros:
        done = subprocess.run(
            [*world.command, *command],
            stdin=zeros,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        )
    assert (done.returncode, done.stderr) == (1, b"Error: standard input: larger than 4 MiB\n")


def test_a_closed_standard_input_is_an_empty_one(world, repo):
    done = subprocess.run(
        [*world.command, "task", "app", "-"], capture_output=True, preexec_fn=lambda: os.close(0)
    )
    assert done.stderr.startswith(b"Error: The objective is blank.")


@pytest.mark.parametrize(
    ("encoding", "read", "warned"), [("utf-16", "Café", False), ("latin-1", "Caf\ufffd", True)]
)
def test_an_objective_is_not_garbled_in_silence(world, repo, encoding, read, warned):
    done = subprocess.run(
        [*world.command, "task", "app", "-", "--not-before", "1h", "--no-wait", "--json"],
        input="Café".encode(encoding),
        capture_output=True,
    )
    assert json.loads(done.stdout)["objective"] == read
    assert (b"standard input is not UTF-8" in done.stderr) == warned
