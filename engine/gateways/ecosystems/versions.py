"""The order of versions, and what counts as a patch, a minor or a major move."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import lru_cache
from typing import Any

import nodesemver
from packaging.version import Version as PythonVersion
from univers.maven import Version as MavenVersion

from engine.gateways.ecosystems.names import Ecosystem

_MAVEN = re.compile(r"v?(\d+(?:\.\d+)*)(.*)")
_MAVEN_PREVIEW = re.compile(
    r"(?:alpha|beta|rc|cr|milestone|snapshot|dev|eap?|preview|pre)\d*|[abm]\d+"
)
_GO_COMMIT = re.compile(r"[-.]\d{14}-[0-9a-f]{12}\b")
_MAVEN_FINAL = ("ga", "final", "release")


class Move(StrEnum):
    PATCH = "patch"
    MINOR = "minor"
    MAJOR = "major"


@dataclass(frozen=True)
class Version:
    numbers: tuple[int, ...]
    """At least three."""
    order: Any
    """Compares with that of any other version in the ecosystem."""
    prerelease: bool
    epoch: int = 0
    flavor: tuple[str, ...] = ()
    """A Maven qualifier such as `jre`. An upgrade keeps it."""


@lru_cache(maxsize=1 << 16)
def read(ecosystem: Ecosystem, text: str) -> Version | None:
    """None if the ecosystem would not take it for a version."""
    readers = {Ecosystem.PYPI: _python, Ecosystem.MAVEN: _maven, Ecosystem.GO: _go}
    try:
        return readers.get(ecosystem, _semantic)(text.strip())
    except ValueError:
        return None


def move(ecosystem: Ecosystem, old: str, new: str) -> Move | None:
    """How far apart two versions are, in either direction. None if either cannot be read.

    Below 1.0.0 a change to the first number that is not zero is a major.
    """
    before, after = read(ecosystem, old), read(ecosystem, new)
    if before is None or after is None:
        return None
    breaking = 1 if before.numbers[0] else 2 if before.numbers[1] else 3
    if (before.epoch, before.numbers[:breaking]) != (after.epoch, after.numbers[:breaking]):
        return Move.MAJOR
    return Move.MINOR if before.numbers[1] != after.numbers[1] else Move.PATCH


def is_below(ecosystem: Ecosystem, one: str, other: str) -> bool:
    """False if either cannot be read."""
    low, high = read(ecosystem, one), read(ecosystem, other)
    return low is not None and high is not None and bool(low.order < high.order)


def is_same(ecosystem: Ecosystem, one: str, other: str) -> bool:
    """However each is spelt, as with 1.0 and 1.0.0 in Python."""
    return one == other or (read(ecosystem, one) or one) == read(ecosystem, other)


def ascending(ecosystem: Ecosystem, texts: Iterable[str]) -> list[str]:
    """Without repeats, and without those that cannot be read."""
    orders = {text: version.order for text in texts if (version := read(ecosystem, text))}
    return sorted(orders, key=orders.__getitem__)


def upgrades(ecosystem: Ecosystem, locked: str, published: Iterable[str]) -> list[str]:
    """The newer releases of the same flavor, oldest first. A pre-release is never one."""
    current = read(ecosystem, locked)

    def follows(text: str) -> bool:
        version = read(ecosystem, text)
        if current is None or version is None or version.prerelease:
            return False
        return version.flavor == current.flavor and bool(current.order < version.order)

    return ascending(ecosystem, filter(follows, published))


def names_a_commit(text: str) -> bool:
    """Whether it is one of Go's pseudo-versions."""
    return bool(_GO_COMMIT.search(text))


def _semantic(text: str) -> Version:
    version = nodesemver.make_semver(text, loose=False)
    numbers = (version.major, version.minor, version.patch)
    labels = tuple((isinstance(label, str), label) for label in version.prerelease)
    return Version(numbers, (numbers, not labels, labels), prerelease=bool(labels))


def _go(text: str) -> Version:
    """A module without tags has only pseudo-versions, which are no previews."""
    version = _semantic(text)
    return replace(version, prerelease=False) if names_a_commit(text) else version


def _python(text: str) -> Version:
    version = PythonVersion(text)
    # A local label such as `+cpu` names a build, and another build is no upgrade.
    flavor = (version.local,) if version.local else ()
    return Version(_padded(version.release), version, version.is_prerelease, version.epoch, flavor)


def _maven(text: str) -> Version:
    parts = _MAVEN.fullmatch(text.lower())
    if parts is None or re.search(r"[\s,\[\]()]|\+$", text):
        raise ValueError(text)
    words = re.findall(r"[a-z0-9]+", parts[2])
    stage = [index for index, word in enumerate(words) if _MAVEN_PREVIEW.fullmatch(word)]
    # The number in `rc.1` counts previews. Any other, as in `2.0.0-1.0.21`, may move.
    dropped = {*stage, *(index + 1 for index in stage if "".join(words[index + 1 :]).isdigit())}
    flavor = tuple(
        re.sub(r"^v?\d+$", "#", word)
        for index, word in enumerate(words)
        if index not in dropped and word not in _MAVEN_FINAL
    )
    numbers = _padded(tuple(map(int, parts[1].split("."))))
    order = (numbers[:3], not stage, MavenVersion(parts[1] + parts[2]))
    return Version(numbers, order, prerelease=bool(stage), flavor=flavor)


def _padded(numbers: tuple[int, ...]) -> tuple[int, ...]:
    return numbers + (0,) * (3 - len(numbers))
