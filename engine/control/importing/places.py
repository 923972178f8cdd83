"""Where an old home kept each of its files, since variables could move most of them elsewhere."""

import os
import plistlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.parsers.expat import ExpatError

from engine.control.host.rust_home import MOVED_BY
from stores.errors import InvalidInput
from stores.formats import limits
from stores.home import MOVABLE, Home

_VARIABLES = MOVABLE | MOVED_BY
_SERVICE_FILES = (
    "~/.config/foundry/foundryd.env",
    "~/Library/LaunchAgents/com.mojility.foundryd.plist",
)


@dataclass(frozen=True)
class OldPlaces:
    folder: Path
    moved: Mapping[str, Path]
    """By the name that each would have had in the folder."""

    @classmethod
    def of(cls, folder: Path, service_file: Path | None) -> "OldPlaces":
        """The daemon's own variables win over those of the shell that the import runs in."""
        daemons = _variables_in(service_file) if service_file else _of_its_service(folder)
        given = {**os.environ, **daemons}
        moved = {name: _absolute(given[it]) for name, it in _VARIABLES.items() if given.get(it)}
        return cls(folder, moved)

    def all_of(self, name: str) -> list[Path]:
        """Those that exist, the moved one first. One in the folder may be from before the move."""
        both = dict.fromkeys(filter(None, [self.moved.get(name), self.folder / name]))
        return [path for path in both if path.exists()]

    def current(self, name: str) -> Path:
        return next(iter(self.all_of(name)), self.folder / name)

    def remarks(self, home: Home) -> Iterator[str]:
        for name, path in self.moved.items():
            variable = _VARIABLES[name]
            if path in (home.moved.get(name), self.folder / name) or name == "foundryd.lock":
                continue
            if not path.exists():
                yield f"{variable} names {path}, which does not exist."
            elif name in MOVABLE:
                yield f"{variable} named {path}. Set it here too, to go on using that place."
            else:
                yield f"Read {path}, which {variable} names."


def _of_its_service(folder: Path) -> dict[str, str]:
    """This host's service says nothing about a home that was copied from another."""
    for path in map(_absolute, _SERVICE_FILES):
        variables = _variables_in(path) if path.is_file() else {}
        if variables and _absolute(variables.get("FOUNDRY_HOME") or "~/.foundry") == folder:
            return variables
    return {}


def _variables_in(path: Path) -> dict[str, str]:
    """Of a launchd plist or a systemd environment file. Only places are taken from it."""
    try:
        content = limits.read(path.expanduser(), limits.DOCUMENT)
        if path.suffix == ".plist":
            found = dict(plistlib.loads(content).get("EnvironmentVariables", {}))
        else:
            lines = (line.strip() for line in content.decode("utf-8-sig").splitlines())
            pairs = (line.removeprefix("export ").partition("=") for line in lines)
            found = {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError, ExpatError):
        raise InvalidInput(f"{path} is neither a launchd plist nor lines of NAME=value.") from None
    return {it: str(found[it]) for it in ("FOUNDRY_HOME", *_VARIABLES.values()) if found.get(it)}


def _absolute(text: str) -> Path:
    return Path(text).expanduser().resolve()
