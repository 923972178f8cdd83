"""Which releases a manifest's constraint accepts.

Cargo, Hex and SwiftPM use semantic versions, so their constraints are restated as npm ranges.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeAlias

import nodesemver
from packaging.specifiers import SpecifierSet
from packaging.version import Version as PythonVersion
from univers.maven import Version as MavenVersion
from univers.maven import VersionRange as MavenRange

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.names import Ecosystem

Accepts: TypeAlias = Callable[[str], bool]

_BELOW_PARTIAL = re.compile(r"<\s*(\d+)(\.\d+)?(?:\.[xX*])*(?=\s|$)")
_HEX_TERM = re.compile(r"(~>|[<>=!]=|[<>])?\s*(\d+\.\d\S*)")
_PYTHON_TERM = re.compile(r"([<>=!~^]*)\s*([^\s,<>=~^][^\s,]*)")
_SWIFT_VERSION = re.compile(r'"([^"]*)"')


def admits(ecosystem: Ecosystem, constraint: str, version: str) -> bool:
    """Raises ValueError for a constraint that the ecosystem would not accept."""
    accepts = read(ecosystem, constraint)
    return versions.read(ecosystem, version) is not None and accepts(version)


def covers(ecosystem: Ecosystem, constraint: str, version: str) -> bool:
    """False for a constraint that cannot be read."""
    with suppress(ValueError):
        return admits(ecosystem, constraint, version)
    return False


@lru_cache(maxsize=4096)
def read(ecosystem: Ecosystem, constraint: str) -> Accepts:
    readers = {
        Ecosystem.CARGO: _cargo,
        Ecosystem.GO: _go,
        Ecosystem.HEX: _hex,
        Ecosystem.MAVEN: _gradle,
        Ecosystem.NPM: _npm,
        Ecosystem.PYPI: _python,
        Ecosystem.SWIFTPM: _swift,
    }
    return readers[ecosystem](constraint.strip())


def _npm(constraint: str) -> Accepts:
    # npm takes an empty alternative to mean anything, as it does an empty range.
    stated = " || ".join(part.strip() or "*" for part in constraint.split("||"))
    # The library lets `<1` admit pre-releases of 1.0.0, which npm does not.
    stated = _BELOW_PARTIAL.sub(lambda found: f"<{found[1]}{found[2] or '.0'}.0-0", stated)
    accepts: Accepts = nodesemver.make_range(stated, loose=False).test
    return accepts


def _python(constraint: str) -> Accepts:
    """PEP 440, and what Poetry adds to it: `^`, `~`, `*`, `||` and a bare version."""
    options = [
        SpecifierSet(",".join(map(_specifier, _PYTHON_TERM.findall(option))))
        for option in re.split(r"\|\|?", constraint)
    ]
    return lambda version: any(
        option.contains(version, prereleases=bool(option.prereleases)) for option in options
    )


def _specifier(term: tuple[str, str]) -> str:
    operator, version = term
    if version == "*":
        return ""
    if operator not in ("^", "~"):
        return ("==" if operator in ("", "=") else operator) + version
    numbers = PythonVersion(version).release
    leading_zeros = next((index for index, number in enumerate(numbers) if number), len(numbers))
    *kept, last = numbers[: leading_zeros + 1 if operator == "^" else 2]
    return f">={version},<{'.'.join(map(str, [*kept, last + 1]))}"


def _cargo(constraint: str) -> Accepts:
    terms = ["".join(term.split()) for term in constraint.split(",")]
    bare = re.compile(r"\d+(\.\d+)*([-+].*)?")
    return _npm(" ".join(f"^{term}" if bare.fullmatch(term) else term for term in terms))


def _go(constraint: str) -> Accepts:
    """A series, such as `v1.2.x`."""
    return lambda version: version.startswith(constraint.removesuffix("x"))


def _hex(constraint: str) -> Accepts:
    options = [
        [_hex_term(term.strip()) for term in option.split(" and ")]
        for option in constraint.split(" or ")
    ]

    def accepts(version: str) -> bool:
        return any(all(term(version) for term in option) for option in options)

    return accepts


def _hex_term(term: str) -> Accepts:
    parts = _HEX_TERM.fullmatch(term)
    if parts is None:
        raise ValueError(term)
    operator, version = parts[1] or "==", parts[2]
    if operator == "!=":
        return _npm(f"<{version} || >{version}")
    if operator != "~>":
        return _npm(operator.replace("==", "=") + version)
    numbers, dash, label = version.partition("-")
    if numbers.count(".") == 2:
        return _npm(f"~{version}")
    return _npm(f">={numbers}.0{dash}{label} <{int(numbers.split('.')[0]) + 1}.0.0")


def _swift(constraint: str) -> Accepts:
    """As written in `Package.swift`. Unlike a caret, `from:` gives 0.x no special meaning."""
    match _SWIFT_VERSION.findall(constraint):
        case [low, high]:
            return _npm(f">={low} <{'' if '..<' in constraint else '='}{high}")
        case [only] if "upToNextMinor" in constraint:
            return _npm(f"~{only}")
        case [only] if "from" in constraint:
            return _npm(f">={only} <{int(only.split('.')[0]) + 1}.0.0")
        case [only] if "exact" in constraint:
            return _npm(f"={only}")
    raise ValueError(constraint)


def _gradle(constraint: str) -> Accepts:
    """A plain version is a pin, since a catalog is its own lockfile."""
    if constraint.endswith("+"):
        return lambda version: version.startswith(constraint[:-1])
    if constraint.startswith("latest."):
        return lambda version: True
    # Gradle also writes an excluded bound with its bracket turned outwards.
    stated = re.sub(r"\[$", ")", re.sub(r"^\]", "(", "".join(constraint.split())))
    accepted = MavenRange(stated if stated.startswith(("[", "(")) else f"[{stated}]")
    return lambda version: MavenVersion(version) in accepted
