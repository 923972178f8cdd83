"""Messages for a command that is running."""

import asyncio
import json
import os
import sys
from functools import partial

from engine.gateways.processes import Command, Processes

# It takes a turn for each line. The first turn lasts until another line is waiting.
LISTENER = """
import json, os, select
stdin = os.fdopen(0, "rb", buffering=0)
for turn, line in enumerate(stdin):
    print(json.dumps({"took": True, "id": line.decode().strip()}), flush=True)
    if turn == 0:
        select.select([stdin], [], [])
    print(json.dumps({"done": True}), flush=True)
print(json.dumps({"id": "end of input"}))
"""


async def test_a_message_is_read_once_though_two_engines_send_it(tmp_path):
    (tmp_path / "prompt").write_text("prompt\n")
    command = Command(
        argv=[sys.executable, "-c", LISTENER],
        cwd=tmp_path,
        env=dict(os.environ),
        timeout=60,
        stdin=tmp_path / "prompt",
        receipt={"took": True},
        last_words=[{"done": True}],
    )
    sent = asyncio.Event()

    async def describe():
        return command

    async def attend(running):
        running.send(1, "blue", b"blue\n")
        sent.set()
        await asyncio.Event().wait()

    def engine():
        processes = Processes(tmp_path / "step", "", partial(asyncio.sleep, 0))
        return asyncio.create_task(processes.run_once("it", describe, attend=attend))

    first = engine()
    await sent.wait()
    first.cancel()
    finished = await engine()

    said = [json.loads(line).get("id") for line in finished.stdout.read_text().splitlines()]
    assert said == ["prompt", None, "blue", None, "end of input"]
    assert finished.how_it_ended == "exited 0"
