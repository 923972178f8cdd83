"""The worker's end of a conversation with the engine, on stdin and stdout. See `frames`.

It holds nothing that is not on disk, so it may be cut off at any instant and started again.
"""

import fcntl
import json
import os
import select
import stat
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from engine.gateways.processes.order import CHANGES, Opening
from engine.gateways.remote import frames
from engine.gateways.remote.frames import Frame
from engine.gateways.remote.trees import TransferFailed
from engine.gateways.remote.worker.checkout import Checkout
from engine.gateways.remote.worker.disk import History, Run, locked, read_json, write_json
from stores.disk import api_keys
from stores.disk.files import delete_tree, write_atomically
from stores.formats import limits

_LOOK_SECONDS = 0.05


class Link:
    def __init__(self, root: Path, start: Path, command: list[str]) -> None:
        """The job waits for `start`, a file that holds the command which it is to become."""
        self._decoder = frames.Decoder()
        opening = cast(Opening, self._next().fields)
        self._run = run = Run(root / "runs" / opening["key"])
        self._printed = opening["printed"]
        self._save_every = opening["save_every"]
        self._saved_at = time.monotonic()
        self._saved: str | None = None
        self._is_waiting = False
        self._returned: dict[int, bytes] = {}
        self._keys = api_keys.in_environment()
        if not run.has("order.json"):
            write_json(run.folder / "opening.json", opening)
            (run.folder / "done").unlink(missing_ok=True)
        write_json(start, [*command, str(run.folder)])

    def converse(self) -> None:
        run = self._run
        checkout = Checkout.of(run.repository, run.opening["worktree"])
        contents = checkout.state.contents if checkout else None
        tips, tree = History(run.repository).tips, contents["tree"] if contents else None
        self._say("hello", has_order=run.has("order.json"), tips=tips, tree=tree)
        if not run.has("order.json"):
            self._take_order()
        self._say("begun")
        while not self._report():
            while frame := self._heard(_LOOK_SECONDS):
                self._obey(frame)
        while self._next().kind != "done":
            continue
        (run.folder / "done").touch()
        self._say("bye")

    def _take_order(self) -> None:
        """Into a folder of its own, in case a link that was cut off is still writing."""
        parts = Path(tempfile.mkdtemp(dir=self._run.folder))
        while (frame := self._next()).kind == "part":
            with (parts / frame["name"]).open("ab") as file:
                file.write(frame.body)
        with locked(self._run.folder / "order.lock"):
            if not self._run.has("order.json"):
                delete_tree(self._run.folder / "parts")
                parts.rename(self._run.folder / "parts")
                write_atomically(self._run.folder / "order.json", frame.body)
                self._saved = json.loads(frame.body)["contents"]["tree"]

    def _obey(self, frame: Frame) -> None:
        if frame.kind == "stop":
            self._run.stop()
        elif not (message := self._run.folder / "inbox" / frame["name"]).exists():
            write_atomically(message, frame.body)

    def _report(self) -> bool:
        """Whatever is new. Returns whether that was the last of it."""
        record, ready = self._exit_record(), read_json(self._run.folder / "ready.json")
        if self._is_waiting != (self._run.has("waited") and not ready):
            self._is_waiting = not self._is_waiting
            self._say("turn", is_waiting=self._is_waiting)
        for number, path in enumerate(self._run.outputs):
            self._send_output(number, path, whole=record is not None)
        if ready:
            self._send_files(ready["files"])
            if record or time.monotonic() - self._saved_at > self._save_every:
                try:
                    self._save(Checkout(Path(ready["checkout"])))
                except (TransferFailed, OSError) as error:  # A file may vanish as it is read.
                    record = record and {"ending": "lost", "refusal": str(error)}
                self._saved_at = time.monotonic()
        if record:
            directory = str(Checkout(Path(ready["checkout"])).files) if ready else None
            self._say("exit", record=record | {"directory": directory})
        return record is not None

    def _exit_record(self) -> Any:
        """Only once its locks are free, so that the next command finds the checkout unused."""
        if self._run.has("exit.json"):
            with locked(self._run.folder / "lock", fcntl.LOCK_SH):
                return read_json(self._run.folder / "exit.json")
        return None

    def _send_output(self, number: int, path: Path, *, whole: bool) -> None:
        """In whole lines, so that half of one of this worker's keys does not escape masking."""
        with suppress(FileNotFoundError), path.open("rb") as file:
            while piece := os.pread(file.fileno(), frames.PIECE, self._printed[number]):
                is_full = len(piece) == frames.PIECE
                if is_full or not whole:
                    piece = piece[: piece.rfind(b"\n") + 1] or (piece if is_full else b"")
                if not piece:
                    return
                self._say("output", self._masked(piece), number=number)
                self._printed[number] += len(piece)

    def _send_files(self, paths: list[str]) -> None:
        for number, path in enumerate(paths):
            content = _read_plain_file(path)
            if content is not None and content != self._returned.get(number):
                self._say("file", self._masked(content), number=number)
                self._returned[number] = content

    def _save(self, checkout: Checkout) -> None:
        order = self._run.order
        if not (order and order["returns_edits"]):
            return
        sent, tree = order["contents"]["tree"], checkout.snapshot(order["contents"])
        if tree == self._saved:
            return
        with tempfile.NamedTemporaryFile(dir=self._run.folder) as pack:
            checkout.trees.pack([tree], [sent, self._saved or sent], Path(pack.name))
            for part in frames.parts_of(Path(pack.name), CHANGES):
                sys.stdout.buffer.write(part)
        self._say("save", tree=tree)
        self._saved = tree

    def _masked(self, content: bytes) -> bytes:
        return api_keys.masked(content.decode("latin-1"), self._keys).encode("latin-1")

    def _say(self, kind: str, body: bytes = b"", **fields: object) -> None:
        sys.stdout.buffer.write(frames.encode(kind, body, **fields))
        sys.stdout.buffer.flush()

    def _next(self) -> Frame:
        frame = self._heard(None)
        assert frame is not None
        return frame

    def _heard(self, patience: float | None) -> Frame | None:
        while (frame := self._decoder.take()) is None:
            if not select.select([0], [], [], patience)[0]:
                return None
            self._decoder.feed(os.read(0, frames.PIECE) or sys.exit(0))
        return frame


def _read_plain_file(path: str) -> bytes | None:
    """A link could lead to a file that the command's sandbox hides, and a pipe would never end."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(path, "rb", opener=lambda name, _: os.open(name, flags)) as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return file.read(limits.AGENT_RECORD)
    return None


def main(root: Path, program: Path) -> None:
    hold = (
        "import sys; sys.path.insert(0, sys.argv[1]);"
        " from engine.gateways.remote.worker.holder import main; main(sys.argv[2])"
    )
    start = Path(os.environ["NOMAD_TASK_DIR"], "start.json")
    command = [sys.executable, "-I", "-S", "-X", "utf8", "-c", hold, str(program)]
    Link(root, start, command).converse()
