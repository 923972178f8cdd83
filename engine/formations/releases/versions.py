"""Which tag a release gets. Pure."""

import re
from collections.abc import Iterable
from enum import StrEnum

_STABLE = re.compile(r"(v?)(\d+)\.(\d+)\.(\d+)")
_ANY_VERSION = r"(?:[A-Za-z][\w-]*/)*(?:[A-Za-z][\w-]*)?\d+(?:\.\d+)+(?:[-+.]?[0-9A-Za-z]+)*+"
_ALONE = re.compile(rf"^(?:[\w *]*tag:)?[ *`]*({_ANY_VERSION}|none)[ *`.\r]*$", re.M | re.I | re.A)


class Bump(StrEnum):
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"


def is_version(tag: str) -> bool:
    return re.fullmatch(_ANY_VERSION, tag, re.ASCII) is not None


def highest_first(tags: Iterable[str]) -> list[str]:
    """Those of the form MAJOR.MINOR.PATCH, with or without a `v`."""
    return sorted(filter(_numbers, tags), key=_numbers, reverse=True)


def bumped(previous: str | None, bump: Bump | None) -> str | None:
    """None if there is too little to go on, and the agent must choose."""
    if bump is None or not (match := _STABLE.fullmatch(previous or "")):
        return None
    major, minor, patch = _numbers(match[0])
    following = {
        Bump.PATCH: (major, minor, patch + 1),
        Bump.MINOR: (major, minor + 1, 0),
        Bump.MAJOR: (major + 1, 0, 0),
    }
    return match[1] + ".".join(map(str, following[bump]))


def chosen(answer: str, expected: str | None, changed: bool) -> str | None:
    """The last tag that the agent put on a line of its own. Doing as asked needs no words."""
    named: list[str] = _ALONE.findall(answer)
    if not named:
        return expected if changed else None
    return None if named[-1].lower() == "none" else named[-1]


def objection(tag: str, previous: str | None, bump: Bump | None) -> str | None:
    if (expected := bumped(previous, bump)) not in (None, tag):
        return f"the agent prepared {tag}, and a {bump} release after {previous} is {expected}"
    if previous and _numbers(tag) and _numbers(tag) <= _numbers(previous):
        return f"the agent prepared {tag}, which is not later than {previous}"
    return None


def _numbers(tag: str) -> tuple[int, ...]:
    match = _STABLE.fullmatch(tag)
    return tuple(map(int, match.groups()[1:])) if match else ()
