"""The job: runs its key's command at most once, and stays until the engine has the result.

Nomad may start this again, after a reboot or a long absence. So it claims the key on the worker's
disk first, and the same four cases follow as on the engine's host: a busy lock is waited for, an
exit record is kept, a claim with no record is a loss, and only a key with no claim is run.
"""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from engine.gateways.confinement.layout import Confined
from engine.gateways.processes import wrapper
from engine.gateways.processes.order import CHANGES, HISTORY, NOTHING, Order, Setup
from engine.gateways.remote.worker.checkout import Checkout
from engine.gateways.remote.worker.disk import (
    KEPT_SECONDS,
    History,
    Run,
    forget_old_runs,
    locked,
    read_json,
    write_json,
)
from engine.gateways.remote.worker.settling import Settling
from stores.disk.files import write_atomically
from stores.errors import FoundryError
from stores.formats import limits

_LOOK_SECONDS = 0.05
_LAST_CALL_SECONDS = 8
"""After SIGTERM, for the engine to take what there is, as when a node is drained."""
_LOG = {"head": limits.LOG // 2, "tail": limits.LOG // 2}


class Holder:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._leave_at = float("inf")

    def hold(self) -> None:
        run = self._run
        signal.signal(signal.SIGTERM, self._on_sigterm)
        if not self._wait(lambda: run.has("order.json") or run.has("done")):
            return
        if order := run.order:
            with locked(run.folder / "lock") as lock:
                if not run.has("claimed"):
                    write_atomically(run.folder / "claimed", b"")
                    self._perform(order, lock)
                if not run.has("exit.json"):
                    self._write_off()
        forget_old_runs(run.root)
        if self._wait(lambda: run.has("done")):
            run.forget()

    def _perform(self, order: Order, lock: IO[str]) -> None:
        try:
            with ExitStack() as stack:
                self._run_in_checkout(order, lock, stack)
        except (FoundryError, OSError) as error:
            write_json(self._run.folder / "exit.json", {"ending": "lost", "refusal": str(error)})

    def _run_in_checkout(self, order: Order, lock: IO[str], stack: ExitStack) -> None:
        run, contents, setup = self._run, order["contents"], order["setup"]
        history = History(run.repository)
        tips = [contents["head"], *contents["refs"].values()]
        history.add(run.folder / "parts" / HISTORY, tips, contents["shallow"])
        checkout = Checkout.lease(run.repository, run.opening["worktree"], order)
        with locked(checkout.folder / "preparing.lock"):
            use, is_alone = stack.enter_context(checkout.in_use(contents))
            held, settling = [lock, use], Settling(run, order, checkout)
            if is_alone:
                checkout.fill(contents, history, run.folder / "parts" / CHANGES)
            if setup and not checkout.is_set_up(setup):
                if not self._set_up(order, setup, settling, held):
                    return
                checkout.record_setup(setup, contents)
        for number, path in enumerate(order["sends"]):
            sent = os.fsdecode((run.folder / "parts" / str(number)).read_bytes())
            target = settling.path(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(os.fsencode(settling.text(sent)))
        if order["exclusive"]:
            held += self._turn_alone(stack)
        command = settling.command()
        returns = [str(settling.path(path)) for path in order["returns"]]
        write_json(run.folder / "ready.json", {"checkout": str(checkout.folder), "files": returns})
        stdin = settling.path(order["spec"]["files"][0])
        spec = order["spec"] | {"cwd": checkout.files, "files": [stdin, *run.outputs]}
        self._wrap(run.folder, spec, command, held)

    def _turn_alone(self, stack: ExitStack) -> list[IO[str]]:
        """No lock if it is stopped first, and then the command does not start."""
        run, at_once = self._run, fcntl.LOCK_EX | fcntl.LOCK_NB
        while not run.has("stop"):
            with suppress(BlockingIOError):
                return [stack.enter_context(locked(run.repository / "exclusive.lock", at_once))]
            (run.folder / "waited").touch()
            time.sleep(_LOOK_SECONDS)
        return []

    def _set_up(
        self, order: Order, setup: Setup, settling: Settling, held: Sequence[IO[str]]
    ) -> bool:
        """If it fails, its output and its ending are the command's."""
        run, folder = self._run, self._run.folder / "setup"
        outputs = folder / "stdout", folder / "stderr"
        spec = order["spec"] | {
            "cwd": settling.path(order["places"]["worktree"]),
            "files": [os.devnull, *outputs],
            "timeout": setup["timeout"],
            "idle_timeout": None,
            "last_words": [],
            "receipt": None,
            "limits": [_LOG, _LOG],
        }
        names = ("FOUNDRY_WORK_ITEM", "FOUNDRY_PORT_BASE", "TMPDIR", "TRACEPARENT")
        given = order["variables"]
        variables = {name: settling.text(given[name]) for name in names if name in given}
        command = settling.held(["/bin/sh", "-c", setup["command"]], variables, setup["sandbox"])
        self._wrap(folder, spec, command, held)
        record = read_json(folder / "exit.json")
        if record and record.get("code") != 0:
            for output, target in zip(outputs, run.outputs, strict=True):
                with suppress(FileNotFoundError):
                    output.replace(target)
            if order["spec"]["argv"][-1] != NOTHING:
                with run.outputs[1].open("a") as file:
                    print("[That was the setup command, on a worker new to this work]", file=file)
            write_json(run.folder / "exit.json", record)
        return bool(record) and record.get("code") == 0

    def _wrap(
        self, folder: Path, spec: dict[str, Any], command: Confined, held: Sequence[IO[str]]
    ) -> None:
        """Under the same wrapper as on the engine's host, which inherits the locks."""
        if self._run.has("stop"):
            write_json(folder / "exit.json", {"ending": "stopped"})
            return
        (folder / "inbox").mkdir(parents=True, exist_ok=True)
        paths = {"cwd": str(spec["cwd"]), "files": list(map(str, spec["files"]))}
        words = {"argv": list(command.argv), "afterwards": list(command.afterwards)}
        write_json(folder / "spec.json", spec | paths | words)
        descriptors = [lock.fileno() for lock in held]
        subprocess.run(
            [*wrapper.invocation(dict(command.env)), folder, *map(str, descriptors)],
            env=command.env,
            stdin=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
        )

    def _write_off(self) -> None:
        for folder in (self._run.folder / "setup", self._run.folder):
            if spec := read_json(folder / "spec.json"):
                wrapper.end_descendants(spec["marker"])
                wrapper.run_afterwards(spec["afterwards"])
        write_json(self._run.folder / "exit.json", {"ending": "lost"})

    def _wait(self, condition: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + KEPT_SECONDS
        while not condition():
            if time.monotonic() > min(deadline, self._leave_at):
                return False
            time.sleep(_LOOK_SECONDS)
        return True

    def _on_sigterm(self, *_: object) -> None:
        self._leave_at = time.monotonic() + _LAST_CALL_SECONDS
        self._run.stop()


def main(folder: str) -> None:
    for name in [name for name in os.environ if name.startswith("NOMAD_")]:
        del os.environ[name]
    Holder(Run(Path(folder))).hold()
