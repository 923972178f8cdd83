"""Foundry's text is UTF-8 in every locale: paths, arguments, git's output and its own."""

import locale
import os
import sys
from contextlib import suppress


def use_utf8() -> None:
    """Starts again in Python's UTF-8 mode if need be: by a flag, which no gate inherits."""
    if sys.getfilesystemencoding() == "utf-8":
        return
    homes = (os.environ.get(name, "") for name in ("HOME", "FOUNDRY_HOME"))
    if all(_is_utf8(os.fsencode(home)) for home in homes):  # Or it could not name its own files.
        words = map(_in_utf8, sys.orig_argv[1:])
        os.execv(sys.executable, (sys.executable, "-X", "utf8", *words))


def typed_text(content: bytes) -> str:
    """UTF-8 if it can be, or else what a terminal in this locale sends."""
    if _is_utf8(content):
        return content.decode("utf-8-sig")
    with suppress(UnicodeError):
        return content.decode(locale.getencoding())
    return content.decode("utf-8-sig", errors="replace")


def _in_utf8(argument: str) -> bytes:
    given = os.fsencode(argument)
    return given if os.path.lexists(given) else typed_text(given).encode()


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
