"""Confinement by macOS's own sandbox. It has never been run on macOS.

It cannot mount, so paths are allowed where they are. Nor can it give a command a loopback of its
own, so one without the network still reaches whatever listens on this machine.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from engine.gateways.confinement.layout import Confined, Layout, Unconfinable

_PROGRAM = "/usr/bin/sandbox-exec"
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/opt", "/System/Library", "/System/Volumes/Preboot", "/nix/store"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java"),
    *("/Applications", "/private/etc", "/private/var/db/timezone", "/private/var/select"),
)
# No other service may be looked up, and so not the keychain, the pasteboard or launchd's `open`.
_ALWAYS = """\
(version 1)
(deny default)
(allow process-fork process-exec sysctl-read ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_NETWORK = """\
(allow system-socket)
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


class MacSandbox:
    name = "macOS's sandbox, which is untested"
    system = tuple(map(Path, _SYSTEM))
    can_mount = False
    how_to_mend = "Name a container image with --gate-image instead."

    def wrap(self, argv: Sequence[str], layout: Layout) -> Confined:
        if not os.access(_PROGRAM, os.X_OK):
            raise Unconfinable(f"{_PROGRAM} was not found")
        return Confined([_PROGRAM, "-p", profile(layout), *layout.entry(argv)], layout.carriers)


def profile(layout: Layout) -> str:
    """A later rule wins, so the innermost paths come last."""
    rules = [(it.source, _access(it.source, it.writable)) for it in layout.mounts]
    rules += [
        (path, f"(deny file-read-data file-write* network-outbound {_below(path)})")
        for path in layout.hidden
    ]
    rules.sort(key=lambda rule: len(rule[0].parts))
    return "\n".join([_ALWAYS, *[_NETWORK] * layout.network, *(rule for _, rule in rules)])


def _access(path: Path, writable: bool) -> str:
    if writable:  # Its own sockets too.
        return f"(allow file-read* file-write* network-bind network-outbound {_below(path)})"
    return f"(allow file-read* {_below(path)}) (deny file-write* {_below(path)})"


def _below(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
