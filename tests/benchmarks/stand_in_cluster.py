"""A STAND-IN for Nomad and its workers, for simulating more runs than a test machine could hold.

It speaks as much of Nomad's API as the engine uses, and a worker's side of the link, and runs
nothing. Every job is placed at once, every gate and review passes, and an agent only prints until
it is told to finish. Nothing that it shows is evidence of how Nomad behaves.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from base64 import b64decode, b64encode
from collections import Counter
from contextlib import suppress

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from engine.gateways.remote import frames
from engine.gateways.waiting import first_of

LINE = b"the agent is thinking aloud " * 18 + b"\n"
_RUNNING = {"NodeID": "stand-in", "NodeName": "stand-in", "ClientStatus": "running"}


class StandIn:
    def __init__(self):
        self.jobs, self.agents, self.counts = set(), [], Counter()
        self.lines_a_second = 0.0
        self.app = Starlette(
            routes=[
                Route("/v1/jobs", self.submit, methods=["POST"]),
                Route("/v1/job/{job}", self.stop, methods=["DELETE"]),
                Route("/v1/job/{job}/allocations", self.allocations),
                Route("/v1/job/{job}/plan", lambda _: JSONResponse({}), methods=["POST"]),
                Route("/v1/job/{job}/evaluations", lambda _: JSONResponse([])),
                Route("/v1/nodes", self.nodes),
                Route("/simulation", self.steer, methods=["POST"]),
                WebSocketRoute("/v1/client/allocation/{job}/exec", self.link),
            ]
        )

    async def steer(self, request):
        """Takes `lines_a_second` for each agent, and a number of them to `finish`."""
        said = await request.json()
        self.lines_a_second = said.get("lines_a_second", self.lines_a_second)
        for finished in self.agents[: said.get("finish", 0)]:
            finished.set()
        return JSONResponse({"agents": len(self.agents), **self.counts})

    async def submit(self, request):
        if (job := (await request.json())["Job"]["ID"]) in self.jobs:
            return PlainTextResponse("job already exists", 500)
        self.jobs.add(job)
        return JSONResponse({})

    async def stop(self, request):
        self.jobs.discard(request.path_params["job"])
        return JSONResponse({})

    async def allocations(self, request):
        job = request.path_params["job"]
        return JSONResponse([{"ID": job, "JobID": job, **_RUNNING}] * (job in self.jobs))

    async def nodes(self, _):
        return JSONResponse([{"ID": "stand-in", "Name": "stand-in", "Status": "ready"}])

    async def link(self, socket):
        await socket.accept()
        self.counts["links"] += 1
        with suppress(WebSocketDisconnect):
            await self._play_worker(_Link(socket))
            await socket.close()

    async def _play_worker(self, link):
        await link.send("ready")
        opening = await link.next("open")
        await link.send("hello", has_order=False, tips=[], tree=None)
        order = json.loads((await link.next("order")).body)
        await link.send("begun")
        stage = order["variables"].get("FOUNDRY_STAGE")
        if stage == "execution":
            # Unless it goes on reading, the engine's pings are not answered.
            await first_of(self._play_agent(link, order, opening["save_every"]), link.next("stop"))
        elif stage == "review":
            await link.send("output", b'{"verdict": "complete"}\n', number=0)
        await link.send("exit", record={"ending": "exited", "code": 0})
        await link.next("done")
        await link.send("bye")

    async def _play_agent(self, link, order, save_every):
        self.agents.append(finished := asyncio.Event())
        save_at = time.monotonic() + random.uniform(0, save_every)
        try:
            while not finished.is_set():
                await asyncio.sleep(random.uniform(0.5, 1.5) / (self.lines_a_second or 1))
                if not self.lines_a_second:
                    save_at = time.monotonic() + random.uniform(0, save_every)
                    continue
                await link.send("output", LINE, number=0)
                self.counts["lines"] += 1
                if save_at < time.monotonic():
                    save_at = time.monotonic() + save_every
                    await self._save(link, order)
            await self._save(link, order)
        finally:
            self.agents.remove(finished)

    async def _save(self, link, order):
        tree, pack = await asyncio.to_thread(_edited, order)
        await link.send("part", pack, name="save")
        await link.send("save", tree=tree)
        self.counts["saves"] += 1


class _Link:
    def __init__(self, socket):
        self._socket, self._decoder = socket, frames.Decoder()

    async def send(self, kind, body=b"", **fields):
        data = b64encode(frames.encode(kind, body, **fields)).decode()
        await self._socket.send_json({"stdout": {"data": data}})

    async def next(self, kind):
        while (frame := self._decoder.take()) is None or frame.kind != kind:
            if frame is None:
                self._decoder.feed(b64decode((await self._socket.receive_json())["stdin"]["data"]))
        return frame


def _edited(order):
    """The tree with a file of the item's own in it, and a pack of the two new objects."""

    def git(*args, stdin=b""):
        argv = ["git", f"--git-dir={order['places']['git_dir']}", *args]
        return subprocess.run(argv, input=stdin, capture_output=True, check=True).stdout

    blob = git("hash-object", "-w", "--stdin", stdin=os.urandom(1000).hex().encode()).strip()
    entry = b"100644 blob %s\t%s.txt\n" % (blob, order["variables"]["FOUNDRY_WORK_ITEM"].encode())
    tree = git("mktree", stdin=git("ls-tree", order["contents"]["head"]) + entry).strip()
    return tree.decode(), git("pack-objects", "--stdout", stdin=b"%s\n%s\n" % (blob, tree))


if __name__ == "__main__":
    options = {"ws_ping_interval": None, "timeout_keep_alive": 600, "log_level": "error"}
    uvicorn.run(StandIn().app, fd=int(sys.argv[1]), **options)
