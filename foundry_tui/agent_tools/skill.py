"""Installing the skill that teaches an agent the command line."""

import os
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from packaging.version import InvalidVersion, Version

from stores.disk.files import write_atomically
from stores.errors import Refused
from stores.record import Record

_STAMP = re.compile(r"""^\s*foundry-version:\s*["']?([^\s"']+)""", re.MULTILINE)


class Installation(Record):
    action: Literal["installed", "updated", "unchanged", "removed", "absent"]
    path: Path
    version: str | None = None
    previous_version: str | None = None


def place(local: bool) -> Path:
    of_user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    return (Path(".claude") if local else of_user).absolute() / "skills/foundry/SKILL.md"


def install(path: Path, force: bool) -> Installation:
    ours = version("foundry")
    text = Path(__file__).with_name("SKILL.md").read_text("utf-8").replace("@VERSION@", ours)
    if not path.exists():
        write_atomically(path, text.encode(), mode=0o644)
        return Installation(action="installed", path=path, version=ours)
    theirs = _version_at(path, force)
    if theirs and Version(theirs) > Version(ours) and not force:
        raise Refused(
            f"{path} is from Foundry {theirs}, and this is {ours}. --force downgrades it."
        )
    found = Installation(action="unchanged", path=path, version=ours, previous_version=theirs)
    if path.read_bytes() == text.encode():
        return found
    write_atomically(path, text.encode(), mode=0o644)
    return found.but(action="updated")


def remove(path: Path, force: bool) -> Installation:
    if not path.exists():
        return Installation(action="absent", path=path)
    theirs = _version_at(path, force)
    path.unlink()
    with suppress(OSError):  # Whatever else is in the folder is the owner's.
        path.parent.rmdir()
    return Installation(action="removed", path=path, previous_version=theirs)


def _version_at(path: Path, force: bool) -> str | None:
    if stamp := _STAMP.search(path.read_text("utf-8", errors="replace")):
        with suppress(InvalidVersion):
            return str(Version(stamp[1]))
    if not force:
        raise Refused(f"{path} was not written by `foundry init`. --force discards it.")
    return None
