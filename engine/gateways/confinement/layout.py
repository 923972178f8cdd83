"""All that one confined command can see, and the contract of whatever enforces that."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from stores.errors import FoundryError

_CARRIER = "FOUNDRY_SANDBOX_"
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Unconfinable(FoundryError):
    """The confinement that was asked for cannot be had, so nothing runs."""


@dataclass(frozen=True)
class Mount:
    target: Path
    source: Path
    writable: bool = False

    @classmethod
    def in_place(cls, path: Path, *, writable: bool = False) -> "Mount":
        return cls(path, path.resolve(), writable)


@dataclass(frozen=True)
class Layout:
    """Whatever it does not name is not there."""

    mounts: Sequence[Mount]
    """Outermost first."""
    hidden: Mapping[Path, bool]
    """Places inside those that are covered over, and whether each is a folder."""
    cwd: Path
    home: Path
    """The folder that stands in for the owner's home."""
    variables: Mapping[str, str]
    network: bool
    name: str
    """Unique to this command."""

    @property
    def carriers(self) -> dict[str, str]:
        """The variables under other names, so that LD_PRELOAD, say, moves nothing outside."""
        named = (f"{name}={it}" for name, it in self.variables.items() if _VARIABLE.fullmatch(name))
        return {f"{_CARRIER}{number}": setting for number, setting in enumerate(named)}

    def entry(self, argv: Sequence[str]) -> list[str]:
        """The first process inside. It unpacks the variables, and stays to collect orphans."""
        unpack = "".join(f'export "${name}"; unset {name}; ' for name in self.carriers)
        return ["/bin/sh", "-c", f'{unpack}"$@"; exit $?', "sandbox", *argv]


@dataclass(frozen=True)
class Confined:
    argv: Sequence[str]
    env: Mapping[str, str]
    afterwards: Sequence[str] = ()
    """A command that ends what no signal to its descendants would reach."""


class Confinement(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def system(self) -> Sequence[Path] | None:
        """The host's folders that programs need. None if it brings its own programs."""

    @property
    def can_mount(self) -> bool:
        """Whether it can show one path at another."""

    @property
    def how_to_mend(self) -> str: ...

    def wrap(self, argv: Sequence[str], layout: Layout) -> Confined:
        """Raises Unconfinable if its program is missing."""


def is_inside(path: Path, folders: Iterable[Path]) -> bool:
    """Or is one of them. By text, since this is asked thousands of times for a command."""
    text = f"{path}/"
    return any(
        text.startswith(it) and (it == "/" or text[len(it)] == "/") for it in map(str, folders)
    )
