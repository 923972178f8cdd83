"""How each package manager is made to move a lockfile, without installing anything.

A fixer only says what to do, as edits and commands in the lockfile's folder.
"""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.ranges import covers
from stores.errors import FoundryError
from stores.record import Record

Manifests: TypeAlias = Mapping[str, str]
"""Their text, by path."""
Action: TypeAlias = Manifests | tuple[str, ...]
"""Files to write, or a command to run."""

_NPM = ("--package-lock", "--package-lock-only", "--ignore-scripts", "--no-audit", "--no-fund")
_REQUIREMENT = re.compile(r"""(["']([\w.-]+)\s*(?:\[[^\]]*\])?\s*)([=<>!~][^;"']*[\w*])""")
_NOT_DEPENDENCIES = r'"(?:peerDependencies|engines)"\s*:\s*\{[^}]*\}'


class CannotPin(FoundryError):
    pass


class Pin(Record):
    """A lockfile can hold several versions of a package, and each has its own fix."""

    old: str | None
    new: str | None


@dataclass(frozen=True)
class Fixer:
    refresh: tuple[str, ...]
    """Moves everything as far as the manifests allow."""
    pin: Callable[[Manifests, str, Sequence[Pin]], list[Action]]


def fixer_for(lockfile: str) -> Fixer | None:
    return _FIXERS.get(posixpath.basename(lockfile))


def _cargo(manifests: Manifests, package: str, pins: Sequence[Pin]) -> list[Action]:
    # The bare name is ambiguous once the lockfile holds two versions.
    return [
        ("cargo", "update", "-p", f"{package}@{it.old}", "--precise", str(it.new)) for it in pins
    ]


def _npm(manifests: Manifests, package: str, pins: Sequence[Pin]) -> list[Action]:
    """An exact version first, or npm would take the newest that the new range allows."""
    exact, ranged = _package_jsons(manifests, package, pins)
    return [exact, ("npm", "update", *_NPM, package), ranged, ("npm", "install", *_NPM)]


def _bun(manifests: Manifests, package: str, pins: Sequence[Pin]) -> list[Action]:
    exact, ranged = _package_jsons(manifests, package, pins)
    if exact == ranged == manifests:
        raise CannotPin(f"Bun can move {package} alone only if package.json names it")
    install = ("bun", "install", "--lockfile-only", "--ignore-scripts")
    return [exact, install, ranged, install]


def _package_jsons(
    manifests: Manifests, package: str, pins: Sequence[Pin]
) -> tuple[Manifests, Manifests]:
    entry = re.compile(rf'{_NOT_DEPENDENCIES}|("{re.escape(package)}"\s*:\s*")([\^~=<>*\d][^"]*)')

    def restate(found: re.Match[str], exactly: bool) -> str:
        stated = found[2]
        fitting = (
            it.new for it in pins if stated and it.old and covers(Ecosystem.NPM, stated, it.old)
        )
        new = next(fitting, None)
        if new is None:
            return found[0]
        return found[1] + (new if exactly else _npm_range(stated, new))

    def rewritten(exactly: bool) -> Manifests:
        restated = partial(restate, exactly=exactly)
        return {path: entry.sub(restated, text) for path, text in manifests.items()}

    return rewritten(True), rewritten(False)


def _npm_range(stated: str, new: str) -> str:
    if simple := re.fullmatch(r"([\^~=]?)\d+\.\d+\.\d+\S*", stated):
        return simple[1] + new
    return stated if covers(Ecosystem.NPM, stated, new) else f"^{new}"


def _uv(manifests: Manifests, package: str, pins: Sequence[Pin]) -> list[Action]:
    python = Ecosystem.PYPI
    new = versions.ascending(python, (str(it.new) for it in pins))[-1]

    def restate(found: re.Match[str]) -> str:
        if canonical(python, found[2]) != canonical(python, package) or covers(
            python, found[3], new
        ):
            return found[0]
        exact = "." not in new or re.fullmatch(r"==[^*,]+", found[3])
        return found[1] + (f"=={new}" if exact else f"~={new}")

    edits = {path: _REQUIREMENT.sub(restate, text) for path, text in manifests.items()}
    return [edits, ("uv", "lock", "--upgrade-package", f"{package}=={new}")]


def _swift(manifests: Manifests, package: str, pins: Sequence[Pin]) -> list[Action]:
    raise CannotPin("Foundry does not pin one Swift package")


_FIXERS = {
    "Cargo.lock": Fixer(("cargo", "update"), _cargo),
    "package-lock.json": Fixer(("npm", "update", *_NPM), _npm),
    "npm-shrinkwrap.json": Fixer(("npm", "update", *_NPM), _npm),
    "bun.lock": Fixer(("bun", "update", "--lockfile-only", "--ignore-scripts"), _bun),
    "uv.lock": Fixer(("uv", "lock", "--upgrade"), _uv),
    "Package.resolved": Fixer(("swift", "package", "update"), _swift),
}
