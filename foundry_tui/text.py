"""Making text from users, agents and git harmless to a terminal. Everything shown passes here."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
# Control codes, lone surrogates, and the overrides that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_PICTURES = 0x2400


def clean(text: str) -> str:
    """Colours are dropped, as test runners are full of them. Other codes are shown, like ␛."""
    return _UNSAFE.sub(_picture, _COLOUR.sub("", text.replace("\r\n", "\n")))


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(_PICTURES + code) if code < 0x20 else "\ufffd"
