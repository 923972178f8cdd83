"""Foundry's text is UTF-8 in every locale: paths, arguments, git's output and its own."""

import io
import os
import sys


def use_utf8() -> None:
    """Starts again in Python's UTF-8 mode if need be: by a flag, which no gate inherits."""
    for stream in (sys.stdout, sys.stderr):  # PYTHONIOENCODING outranks that mode.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    if sys.getfilesystemencoding() == "utf-8":
        return
    homes = (os.environ.get(name, "") for name in ("HOME", "FOUNDRY_HOME"))
    if all(_is_utf8(os.fsencode(home)) for home in homes):  # Or it could not name its own files.
        words = map(_in_utf8, sys.orig_argv[1:])
        os.execv(sys.executable, (sys.executable, "-X", "utf8", *words))


def _in_utf8(argument: str) -> bytes:
    """Words typed in the locale's own encoding keep their meaning. A path keeps its bytes."""
    given = os.fsencode(argument)
    if _is_utf8(given) or os.path.lexists(given):
        return given
    return argument.encode(errors="surrogateescape")


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
