"""Runs a command that has the host's network, and keeps it from the host's abstract sockets.

Such a socket has no file to hide: it belongs to the network. X11 and some session buses listen on
one. Landlock can refuse those that were made outside. Before Linux 6.12 it cannot, and then the
command may open no Unix socket at all, other than a connected pair.

Started with `python -I -S`, so it may import the standard library only.
"""

import ctypes
import os
import signal
import struct
import sys

_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF, _SCOPE_ABSTRACT_UNIX_SOCKET = 444, 446, 1
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
"""Each one's name to seccomp, and its number for `socket`."""
_IO_URING_SETUP, _X32_CALLS, _AF_UNIX = 425, 0x40000000, 1
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050001


def refuse_those_outside(libc: ctypes.CDLL) -> bool:
    rules = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = libc.syscall(_LANDLOCK_CREATE_RULESET, rules, ctypes.c_size_t(len(rules)), 0)
    return bool(ruleset >= 0 and libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0) == 0)


def refuse_all(libc: ctypes.CDLL) -> bool:
    if os.uname().machine not in _ARCHITECTURES:
        return False
    architecture, socket = _ARCHITECTURES[os.uname().machine]
    program = (  # The two middle numbers are how many lines to skip if true, and if false.
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 7, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 5, 0, _X32_CALLS),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),  # A ring can open sockets too.
        (_IF_EQUAL, 0, 2, socket),
        (_LOAD, 0, 0, 16),
        (_IF_EQUAL, 1, 0, _AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return bool(libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0) == 0)


def main(argv: list[str]) -> None:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    if not (refuse_those_outside(libc) or refuse_all(libc)):
        sys.exit("this kernel cannot keep a command with the network from your abstract sockets")
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which is inherited.
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main(sys.argv[1:])
