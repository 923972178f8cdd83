"""Which tag a release gets. Pure."""

import re
from enum import StrEnum

from engine.gateways.git.tagging import ANY_VERSION, STABLE_VERSION, version_numbers

_ALONE = re.compile(rf"^(?:[\w *]*tag:)?[ *`]*({ANY_VERSION}|none)[ *`.\r]*$", re.M | re.I | re.A)


class Bump(StrEnum):
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"


def bumped(previous: str | None, bump: Bump | None) -> str | None:
    """None if there is too little to go on, and the agent must choose."""
    if bump is None or not (match := STABLE_VERSION.fullmatch(previous or "")):
        return None
    major, minor, patch = version_numbers(match[0])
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
    if previous and version_numbers(tag) and version_numbers(tag) <= version_numbers(previous):
        return f"the agent prepared {tag}, which is not later than {previous}"
    return None
