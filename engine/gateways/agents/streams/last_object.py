"""Finding a typed answer at the end of free text, in one pass."""

import re

from engine.gateways.agents.streams.common import json_object
from stores.formats import limits
from stores.record import Json

_IN_STRING = r'"(?:[^"\\\n]++|\\.)*+'
_OPENING = re.compile(rf'\{{\s*+{_IN_STRING}"\s*+:')
_TOKEN = re.compile(rf'{_IN_STRING}"?|(?P<nested>[:,\[]\s*+\{{)|(?P<close>\}})|(?P<stray>\{{)')


def last_object(text: str) -> Json | None:
    """The last top-level JSON object, fenced or bare.

    If that one is broken there is no answer: an earlier object may be a quotation, such as a
    verdict that was planted in the diff under review.
    """
    return json_object(_last_braces(text))


def fault_of_last_object(text: str) -> str:
    """Empty if it is sound, or if there is none."""
    try:
        limits.load_json(_last_braces(text) or "{}")
    except limits.OverLimit as error:
        return f"its last JSON object is {error}"
    except ValueError:
        return "its last JSON object is malformed"
    return ""


def _last_braces(text: str) -> str:
    start = end = 0
    while opening := _OPENING.search(text, end):
        start = opening.start()
        end = _end_of_object(text, start)
    return text[start:end]


def _end_of_object(text: str, start: int) -> int:
    depth = 1
    for token in _TOKEN.finditer(text, start + 1):
        match token.lastgroup:
            case "nested":
                depth += 1
            case "close" if depth == 1:
                return token.end()
            case "close":
                depth -= 1
            case "stray":  # No value can start here, so the object was never closed.
                return token.start()
    return len(text)
