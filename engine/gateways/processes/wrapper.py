"""Runs one command to its end, whether or not the engine that asked for it is still alive.

Started with `python -I -S`, so it may import the standard library only.
It inherits the folder's lock and holds it until it exits, which is how any engine can tell that
the command is still in hand. It reads `spec.json`, writes `started` before it does anything that
costs, and renames `exit.json` into place only once every descendant is gone. A file named `stop`
asks it to end early.

The command prints into pipes, so that only as much reaches the disk as its spec allows. `relay` is
that part alone, for git commands that run hooks. A command whose spec has a `receipt` also reads
from a pipe, into which goes each file that appears in the folder's `inbox`.
"""

import json
import os
import select
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from io import BufferedWriter

_TICK_SECONDS = 0.2
_TERM_GRACE_SECONDS = 2.0
_KILL_WAIT_SECONDS = 10.0
_LINGER_SECONDS = 5.0
_LONGEST_LAST_LINE = 16 << 20
_PR_SET_CHILD_SUBREAPER = 36
_PIECE = 1 << 16
_LINE_SLACK = 4096
_DISK_RESERVE = 64 << 20
_LOOK_AT_DISK_EVERY = 1 << 20
_LARGEST_PIPE = 1 << 20
# Imported, because a script is compiled anew each time, which is a third of its start.
_START = (
    "import os, sys; sys.path.append(os.path.dirname(sys.argv[1]));"
    " import wrapper; wrapper.run(*sys.argv[2:])"
)


def invocation(environment: dict[str, str]) -> list[str]:
    """How to start this program. Python may change LC_CTYPE as it starts, so that goes apart."""
    utf8 = int(sys.getfilesystemencoding() == "utf-8")
    ctype = environment.get("LC_CTYPE", "")
    return [sys.executable, "-I", "-S", "-X", f"utf8={utf8}", "-c", _START, __file__, ctype]


def main(folder: str, lock: int, environment: dict[str, str], *other_locks: int) -> None:
    for descriptor in (lock, *other_locks):
        os.set_inheritable(descriptor, False)
    with open(os.path.join(folder, "spec.json"), "rb") as file:
        spec = json.load(file)
    _record(folder, "started", {"pid": os.getpid()})
    began = time.monotonic()
    wakeups = _signal_pipe()
    adopts_orphans = _become_subreaper()
    stdin, *paths = spec["files"]
    outputs = [
        _Output(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), **limit)
        for path, limit in zip(paths, spec["limits"], strict=True)
    ]
    environment |= {"PWD": spec["cwd"], spec["marker"]: "1"}
    inbox = None
    if receipt := spec.get("receipt"):
        inbox = _Inbox(os.path.join(folder, "inbox"), outputs[0], receipt, spec["last_words"])
    source = inbox.outlet if inbox else os.open(stdin, os.O_RDONLY)
    child = _spawn(spec["argv"], environment, source, outputs, spec["cwd"])
    if inbox:
        inbox.start(stdin, paths[0])
    watch = _Watch(outputs, spec["timeout"], spec["idle_timeout"], spec["last_words"])
    ending, code = _supervise(child, watch, wakeups, os.path.join(folder, "stop"))
    seconds = time.monotonic() - began
    if ending != "exited" or not adopts_orphans or _has_children():
        end_descendants(spec["marker"], of=os.getpid())
        _reap()
    if code is None or code < 0:
        run_afterwards(spec.get("afterwards", []))
    for output in outputs:
        output.finish()
    if ending == "exited" and any(output.flooded for output in outputs):
        ending, code = "flooded", None
    if ending != "shutdown":  # Left without a record, the command is started again after a reboot.
        _record(folder, "exit.json", {"ending": ending, "code": code, "seconds": seconds})


def relay(argv: list[str], environment: dict[str, str], limit: int) -> int:
    """Run a command, passing on the first and the last `limit` bytes of each stream."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets it too, and then this ends.
    outputs = [_Output(number, limit, limit) for number in (1, 2)]
    _, status = os.waitpid(_spawn(argv, environment, 0, outputs), 0)
    for output in outputs:
        output.finish()
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _spawn(
    argv: list[str],
    environment: dict[str, str],
    stdin: int,
    outputs: list["_Output"],
    session_in: str | None = None,
) -> int:
    """By fork, because `posix_spawn` can start a session on only some builds of Python."""
    if child := os.fork():
        for output in outputs:
            output.start()
        return child
    culprit = session_in
    try:
        for number, stream in enumerate([stdin, *(output.inlet for output in outputs)]):
            os.dup2(stream, number)
        if session_in:
            os.setsid()
            os.chdir(session_in)
        for name in ("SIGPIPE", "SIGXFSZ", "SIGINT", "SIGHUP", "SIGQUIT", "SIGTERM"):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
        culprit = argv[0]
        os.execvpe(argv[0], argv, environment)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"cannot run {culprit}: {getattr(error, 'strerror', error)}\n"))
    finally:
        os._exit(127)


class _Output:
    """One stream. Its first `head` bytes go to the file as they come, and its last `tail` bytes
    wait in memory until it has ended. The head ends early on a disk that is nearly full.

    Cuts fall between lines where they can, so that half a key does not escape being masked.
    """

    def __init__(self, file: int, head: int, tail: int, fatal: bool = False) -> None:
        self._file, self._room, self._tail_limit, self._fatal = file, head, tail, fatal
        self._outlet, self.inlet = os.pipe()
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._tail: deque[bytes] = deque()
        self._written = 0
        self._mid_line = False
        self._held = 0
        self._last_wanted: int | None = None
        self.seen = 0
        self.grew = threading.Event()

    @property
    def flooded(self) -> bool:
        return self._fatal and self.seen - self._written > self._tail_limit

    def start(self) -> None:
        self._thread.start()

    def last_line(self) -> bytes:
        start = max(0, self._written - _LONGEST_LAST_LINE)
        end = os.pread(self._file, _LONGEST_LAST_LINE, start) + b"".join(self._tail.copy())
        return end.rstrip().rpartition(b"\n")[2]

    def finish(self) -> None:
        """Takes what is in the pipe, and does not wait for a daemon that has kept it open."""
        self._last_wanted = self.seen + _LARGEST_PIPE + _PIECE
        os.close(self.inlet)
        self._thread.join()
        end = b"".join(self._tail)
        most = min(self._tail_limit, max(self._free() // 4, _PIECE))
        if self.seen - self._written > most:
            end = end[-most:]
            end = end[end.find(b"\n", 0, min(_LINE_SLACK, most - 1)) + 1 :]
            dropped = self.seen - self._written - len(end)
            end = (
                b"\n" * self._mid_line
                + f"[Foundry dropped {dropped:,} bytes here]\n".encode()
                + end
            )
        self._write(end)

    def _copy(self) -> None:
        while self._last_wanted is None or self.seen < self._last_wanted:
            ending = self._last_wanted is not None
            if select.select([self._outlet], [], [], 0 if ending else _TICK_SECONDS)[0]:
                if not (piece := os.read(self._outlet, _PIECE)):
                    return
                self._take(piece)
            elif ending:
                return

    def _take(self, piece: bytes) -> None:
        size, written = len(piece), self._written
        if not self._tail:
            due = (written + size) // _LOOK_AT_DISK_EVERY > written // _LOOK_AT_DISK_EVERY
            if due and self._free() < _DISK_RESERVE:
                self._room = written
            if written < self._room or self._mid_line:
                room, most = (max(0, self._room + slack - written) for slack in (0, _LINE_SLACK))
                self._write(piece[: piece.find(b"\n", room, most) + 1 or most])
        if rest := piece[self._written - written :]:
            self._held += len(rest)
            if self._tail and len(self._tail[-1]) < _LINE_SLACK:  # Tiny pieces cost more memory.
                self._tail[-1] += rest
            else:
                self._tail.append(rest)
            while self._held - len(self._tail[0]) >= self._tail_limit:
                self._held -= len(self._tail.popleft())
        self.seen += size
        self.grew.set()

    def _write(self, content: bytes) -> None:
        with suppress(OSError):  # What a full disk refuses joins the tail.
            while content:
                count = os.write(self._file, content)
                self._written += count
                self._mid_line, content = content[count - 1 : count] != b"\n", content[count:]

    def _free(self) -> int:
        with suppress(OSError):
            if (disk := os.fstatvfs(self._file)).f_blocks:
                return disk.f_bavail * disk.f_frsize
        return sys.maxsize


class _Inbox:
    """Feeds a command its stdin file, and then each message, once and in order of name.

    Its stdin ends when it says its last words with no message unacknowledged. A message that comes
    later is not fed, and so gets no receipt, which is how its sender knows.
    """

    def __init__(
        self, folder: str, stdout: _Output, receipt: object, last_words: list[object]
    ) -> None:
        self._folder, self._stdout = folder, stdout
        self._receipt, self._last_words = receipt, last_words
        self.outlet, self._inlet = os.pipe()
        self._fed: set[str] = set()
        self._unacknowledged: set[bytes] = set()

    def start(self, first: str, printed: str) -> None:
        os.close(self.outlet)
        threading.Thread(target=self._serve, args=(first, printed), daemon=True).start()

    def _serve(self, first: str, printed: str) -> None:
        with suppress(OSError), open(self._inlet, "wb") as pipe, open(printed, "rb") as stdout:
            self._feed(first, pipe)
            unfinished = b""
            while True:
                self._stdout.grew.wait(_TICK_SECONDS)
                self._stdout.grew.clear()
                *lines, unfinished = (unfinished + stdout.read()).split(b"\n")
                unfinished = unfinished[-_LONGEST_LAST_LINE:]
                if any(map(self._ends_input, lines)):
                    return
                names = {name for name in os.listdir(self._folder) if name.endswith(".message")}
                for name in sorted(names - self._fed):
                    self._fed.add(name)
                    self._unacknowledged.add(name.split(".")[1].encode())
                    self._feed(os.path.join(self._folder, name), pipe)

    def _feed(self, path: str, pipe: BufferedWriter) -> None:
        with open(path, "rb") as file:
            pipe.write(file.read())
        pipe.flush()

    def _ends_input(self, line: bytes) -> bool:
        if self._unacknowledged and _says(line, [self._receipt]):
            self._unacknowledged = {id_ for id_ in self._unacknowledged if id_ not in line}
        return not self._unacknowledged and _says(line, self._last_words)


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
    """Decides from the clock and the output when a command has had long enough."""

    def __init__(
        self,
        outputs: list[_Output],
        timeout: float,
        idle_timeout: float | None,
        last_words: list[object],
    ) -> None:
        self._outputs = outputs
        self._idle_timeout = idle_timeout
        self._last_words = last_words
        self._last_output = time.monotonic()
        self._deadline = self._last_output + timeout
        self._sizes = [0, 0]
        self._examined = False

    def verdict(self) -> str | None:
        now = time.monotonic()
        if any(output.flooded for output in self._outputs):
            return "flooded"
        if (sizes := [output.seen for output in self._outputs]) != self._sizes:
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
            return _says(self._outputs[0].last_line(), self._last_words)
        except OSError:
            return False


def _says(line: bytes, any_of: list[object]) -> bool:
    try:
        said = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return any(_contains(said, words) for words in any_of)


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
        if waited > _KILL_WAIT_SECONDS:  # Stuck in the kernel, or another user's.
            return
        for pid in (it for it in family if waited > _TERM_GRACE_SECONDS or it not in known):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL if waited > _TERM_GRACE_SECONDS else signal.SIGTERM)
        known = set(family)
        time.sleep(0.02)


def run_afterwards(argv: list[str]) -> None:
    if argv:
        import subprocess

        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(argv, capture_output=True, timeout=3 * _KILL_WAIT_SECONDS)


def _family(marker: str, roots: set[int]) -> list[int]:
    """Parentage misses the orphan, a session misses `setsid`, and the marker misses `env -i`.

    Parents come first, since a shell that outlived its child would go on to its next command.
    """
    table = _process_table(marker)

    def depth(pid: int) -> int:
        line = set()
        while pid in table and pid not in line:
            line.add(pid)
            pid = table[pid][0]
        return len(line)

    family = roots | {pid for pid, (_, _, marked) in table.items() if marked}
    while True:
        sessions = {table[pid][1] for pid in family if pid in table} - {0, os.getsid(0)}
        relatives = {
            pid
            for pid, (parent, session, _) in table.items()
            if parent in family or session in sessions
        }
        if relatives <= family:
            return sorted((family & table.keys()) - {os.getpid()}, key=depth)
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


def run(ctype: str, place: str, number: str, *command: str) -> None:
    given = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    given |= {"LC_CTYPE": ctype} if ctype else {}
    if place == "--relay":
        sys.exit(relay(list(command), given, int(number)))
    main(place, int(number), given, *map(int, command))


if __name__ == "__main__":  # As an older engine starts it, if it was running during an upgrade.
    run(*sys.argv[1:])
