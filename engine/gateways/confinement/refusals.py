"""Reading what a confined command printed, for signs of what it was refused."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.confinement import credentials
from engine.gateways.confinement.layout import is_inside
from engine.gateways.confinement.sandbox import Sandbox
from engine.gateways.environment import child_environment
from stores.home import Home

_PATH = re.compile(r"(?<![\w.:/])(?:~|\$HOME|\$\{HOME\})?/[\w.@+~-][\w.@+~/-]*")
_CANNOT_WRITE = re.compile(r"(?i)read-only file system|EROFS|cannot (create|touch)|not permitted")
_NO_NETWORK = re.compile(
    r"(?i)network is unreachable|name resolution|could not resolve|getaddrinfo|EAI_AGAIN"
    r"|ENETUNREACH|ENOTFOUND|ECONNREFUSED|connection refused|(failed|couldn't|unable) to connect"
)
_OF_ITS_OWN = (Path("/dev"), Path("/proc"))
_MOST_OF_A_KIND = 4


@dataclass(frozen=True)
class Refusal:
    what: str
    flag: tuple[str, ...]
    """Of `registry edit`, to allow it."""


def refusals(sandbox: Sandbox, home: Home, command: str, output: str) -> list[Refusal]:
    """Blocking. A guess: the kernel does not say, and a hidden file merely seems to be missing."""
    text = f"{output}\n{command}"
    found = list(dict.fromkeys(_paths(text, sandbox.shows(), [home.root, home.worktrees])))[
        :_MOST_OF_A_KIND
    ]
    passed = {*credentials.harmless_variables(os.environ, on_this_host=True), *sandbox.variables}
    withheld = child_environment().keys() - passed - {"HOME", "TMPDIR", "SHLVL"}
    names = (word for word in dict.fromkeys(re.findall(r"\b\w{3,}\b", text)) if word in withheld)
    found += [Refusal(f"the variable {it}", ("--gate-env", it)) for it in names][:_MOST_OF_A_KIND]
    if not sandbox.network and _NO_NETWORK.search(output):
        found.append(Refusal("the network", ("--gate-network", "true")))
    return found


def _paths(
    text: str, is_shown: Callable[[Path], bool], private: Collection[Path]
) -> Iterator[Refusal]:
    for line in text.split("\n"):
        for named in _PATH.findall(line):
            path = Path(re.sub(r"^[^/]+", lambda _: str(Path.home()), named.rstrip(".")))
            writes = bool(_CANNOT_WRITE.search(line))
            if writes and not os.path.isdir(path):
                path = path.parent
            if is_inside(Path.home(), [path]) or is_inside(path, [*private, *_OF_ITS_OWN]):
                continue
            if os.path.exists(path) and (writes or not is_shown(path)):
                verb, flag = ("writing", "--gate-write") if writes else ("reading", "--gate-read")
                caution = ", which holds a login" * is_inside(path, credentials.logins())
                yield Refusal(f"{verb} {path}{caution}", (flag, str(path)))
