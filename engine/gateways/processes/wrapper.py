"""Runs one command to its end, whether or not the engine that asked for it is still alive.

Started as `python -I -S wrapper.py FOLDER LOCK_FD`, so it may import the standard library only.
It inherits the folder's lock and holds it until it exits, which is how any engine can tell that
the command is still in hand. It reads `spec.json`, writes `started` before it does anything that
costs, and renames `exit.json` into place only once every descendant is gone. A file named `stop`
asks it to end early.
"""

import json
import os
import select
import signal
import sys
import time
from contextlib import suppress

_TICK_SECONDS = 0.2
_TERM_GRACE_SECONDS = 2.0
_KILL_PATIENCE_SECONDS = 10.0
_LINGER_SECONDS = 5.0
_LONGEST_LAST_LINE = 16 << 20
_PR_SET_CHILD_SUBREAPER = 36


def main(folder: str, lock: int) -> None:
    os.set_inheritable(lock, False)
    with open(os.path.join(folder, "spec.json"), "rb") as file:
        spec = json.load(file)
    _record(folder, "started", {"pid": os.getpid()})
    began = time.monotonic()
    wakeups = _signal_pipe()
    adopts_orphans = _become_subreaper()
    child = _spawn(spec["argv"], spec["cwd"], spec["files"], spec["marker"])
    watch = _Watch(spec["files"], spec["timeout"], spec["idle_timeout"], spec["last_words"])
    ending, code = _supervise(child, watch, wakeups, os.path.join(folder, "stop"))
    seconds = time.monotonic() - began
    if ending != "exited" or not adopts_orphans or _has_children():
        end_descendants(spec["marker"], of=os.getpid())
        _reap()
    if ending != "shutdown":  # Left without a record, the command is started again after a reboot.
        _record(folder, "exit.json", {"ending": ending, "code": code, "seconds": seconds})


def _spawn(argv: list[str], cwd: str, files: list[str], marker: str) -> int:
    """By fork, because `posix_spawn` can start a session on only some builds of Python."""
    modes = (os.O_RDONLY, *[os.O_WRONLY | os.O_CREAT | os.O_APPEND] * 2)
    streams = [os.open(path, mode, 0o600) for path, mode in zip(files, modes, strict=True)]
    if child := os.fork():
        return child
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.setsid()
        os.chdir(cwd)
        for name in ("SIGPIPE", "SIGXFSZ", "SIGINT", "SIGHUP", "SIGQUIT", "SIGTERM"):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
        os.execvpe(argv[0], argv, {**os.environ, "PWD": cwd, marker: "1"})
    except (OSError, ValueError) as error:
        culprit = argv[0] if os.path.isdir(cwd) else cwd
        os.write(2, os.fsencode(f"cannot run {culprit}: {getattr(error, 'strerror', error)}\n"))
    finally:
        os._exit(127)


def _supervise(child: int, watch: "_Watch", wakeups: int, stop_file: str) -> tuple[str, int | None]:
    while True:
        woken, _, _ = select.select([wakeups], [], [], _TICK_SECONDS)
        if woken and signal.SIGTERM in os.read(wakeups, 512):
            return "shutdown", None
        if (code := _reap().get(child)) is not None:
            return "exited", code
        if os.path.exists(stop_file) or not os.path.exists(os.path.dirname(stop_file)):
            return "stopped", None
        if ending := watch.verdict():
            return ending, 0 if ending == "lingered" else None


class _Watch:
    """Decides from the clock and the output files when a command has had long enough."""

    def __init__(
        self, files: list[str], timeout: float, idle_timeout: float | None, last_words: list[object]
    ) -> None:
        self._outputs = files[1:]
        self._idle_timeout = idle_timeout
        self._last_words = last_words
        self._last_output = time.monotonic()
        self._deadline = self._last_output + timeout
        self._sizes = [0, 0]
        self._examined = False

    def verdict(self) -> str | None:
        now = time.monotonic()
        with suppress(OSError):
            if (sizes := [os.path.getsize(path) for path in self._outputs]) != self._sizes:
                self._sizes, self._last_output, self._examined = sizes, now, False
        silence = now - self._last_output
        idle = self._idle_timeout is not None and silence > self._idle_timeout
        late = now > self._deadline
        if (idle or late or silence > _LINGER_SECONDS) and self._last_words and not self._examined:
            self._examined = True
            if self._has_finished_speaking():
                return "lingered"
        return "timed_out" if late else "idle" if idle else None

    def _has_finished_speaking(self) -> bool:
        try:
            with open(self._outputs[0], "rb") as file:
                file.seek(max(0, self._sizes[0] - _LONGEST_LAST_LINE))
                last_line = json.loads(file.read().rstrip().rpartition(b"\n")[2])
        except (OSError, ValueError, RecursionError):
            return False
        return any(_contains(last_line, words) for words in self._last_words)


def _contains(whole: object, part: object) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_contains(whole.get(key), value) for key, value in part.items())
    return whole == part


def end_descendants(marker: str, of: int | None = None) -> None:
    """Ask once, then kill until none is left: one that ignores SIGTERM may still be forking."""
    began = time.monotonic()
    known: set[int] = set()
    while family := _family(marker, {of, *known} if of else known):
        waited = time.monotonic() - began
        if waited > _KILL_PATIENCE_SECONDS:  # Stuck in the kernel, or another user's.
            return
        for pid in family if waited > _TERM_GRACE_SECONDS else family - known:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if waited > _TERM_GRACE_SECONDS else signal.SIGTERM)
        known = family
        time.sleep(0.02)


def _family(marker: str, roots: set[int]) -> set[int]:
    """Parentage misses the orphan, a session misses `setsid`, and the marker misses `env -i`."""
    table = _process_table(marker)
    family = roots | {pid for pid, (_, _, marked) in table.items() if marked}
    while True:
        sessions = {table[pid][1] for pid in family if pid in table} - {0, os.getsid(0)}
        relatives = {
            pid
            for pid, (parent, session, _) in table.items()
            if parent in family or session in sessions
        }
        if relatives <= family:
            return (family & table.keys()) - {os.getpid()}
        family |= relatives


def _process_table(marker: str) -> dict[int, tuple[int, int, bool]]:
    """Each live process's parent, its session, and whether its environment has the marker."""
    table = {}
    if sys.platform == "linux":
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with suppress(OSError, ValueError):
                state, parent, _, session = _proc(pid, "stat").rpartition(b")")[2].split()[:4]
                if state != b"Z":
                    table[pid] = int(parent), int(session), False
                    table[pid] = *table[pid][:2], marker.encode() in _proc(pid, "environ")
    else:
        import subprocess

        listing = subprocess.check_output(["ps", "-axwwE", "-o", "pid=,ppid=,stat=,command="])
        for line in listing.splitlines():
            with suppress(OSError, ValueError):
                number, parent, state, command = line.split(maxsplit=3)
                if not state.startswith(b"Z"):
                    pid = int(number)
                    table[pid] = int(parent), os.getsid(pid), marker.encode() in command
    return table


def _proc(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return file.read()


def _become_subreaper() -> bool:
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # No ctypes, or a static build.
            import ctypes

            return not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return False


def _reap() -> dict[int, int]:
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def _record(folder: str, name: str, content: object) -> None:
    """Waits out a full disk: giving up would have finished work paid for again."""
    draft = os.path.join(folder, f"{name}.draft")
    while os.path.isdir(folder):
        try:
            with open(draft, "w", encoding="utf-8") as file:
                json.dump(content, file)
                file.flush()
                os.fsync(file.fileno())
            return os.replace(draft, os.path.join(folder, name))
        except OSError:
            time.sleep(1)
    sys.exit(f"{folder} is gone")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
