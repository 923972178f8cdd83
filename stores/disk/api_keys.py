"""Keeping the keys in Foundry's environment out of whatever it writes down.

A key is replaced by as many asterisks, so JSON stays valid and a file can be mended in place.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

Keys: TypeAlias = Sequence[str]

_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|SECRET_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Anything shorter, or a path, could as well be an ordinary word of a record.
_VALUE = re.compile(r"[\w+=-][\w+=./:~-]{15,}", re.ASCII)
_ANY_NAME = re.compile(
    rf"{_NAME.pattern}|(^|_)(SECRET|PASSWORD|PASSWD|PASSPHRASE)(_|$)|APIKEY$|^PGPASSWORD$"
    r"|_(PASS|PWD|PAT|TOKEN_\w+)$|(?<!PUBLIC)(?<!CACHE)(?<!GPG)(?<!SIGNING)_KEY$",
    re.IGNORECASE,
)
_NAMES_A_THING = re.compile(
    r"_(FILE|PATH|DIR|NAME|ID|URL|URI|TYPE|ARN|COMMAND|CMD)$", re.IGNORECASE
)
_PASSWORD_IN_URL = re.compile(r"\w+://[^/:@\s]*:([^/@\s]+)@")
# Twelve characters or more, with a digit or a sign that no identifier or path has.
_UNLIKE_A_WORD = re.compile(r"(?![/~]|\.\.?/)(?=.*[\d!@#$%^&*+=]).{12,8000}", re.DOTALL)
_BLOCK = 1 << 20
_forge_variables: set[str] = set()


def note_forge_variables(names: Collection[str]) -> None:
    """Called whenever the registry is read, since it says which variables hold forges' tokens."""
    _forge_variables.update(names)
    _forge_variables.intersection_update(names)


def forge_tokens() -> dict[str, str]:
    """By name. They are only for git and for the forges themselves."""
    return {name: os.environ[name] for name in tuple(_forge_variables) if name in os.environ}


def in_environment() -> Keys:
    """Longest first, since one may contain another."""
    names = [*filter(_NAME.search, os.environ), *forge_tokens()]
    values = {os.environ[name].strip() for name in names}
    return sorted(filter(_VALUE.fullmatch, values), key=len, reverse=True)


def secrets_in_environment() -> dict[str, str]:
    """By name. More than are masked, since these need not be safe to replace inside JSON."""
    found, surely = {}, in_environment()
    for name, text in os.environ.items():
        value, is_named_so = (
            text.strip(),
            name in _forge_variables
            or (_ANY_NAME.search(name) and not _NAMES_A_THING.search(name)),
        )
        if url := _PASSWORD_IN_URL.match(value):
            value, is_named_so = url[1], True
        if is_named_so and (value in surely or _UNLIKE_A_WORD.fullmatch(value)):
            found[name] = value
    return found


def has_login_in_url(text: str) -> bool:
    return bool(re.search(r"://[^/@\s]+@", text))


def masked(text: str, keys: Keys | None = None) -> str:
    for key in in_environment() if keys is None else keys:
        text = text.replace(key, "*" * len(key))
    return text


def mask_file(path: Path, keys: Keys) -> None:
    """Blocking. In bounded memory, whatever its size."""
    if not keys or not path.is_file():
        return
    with suppress(OSError), path.open("r+b", buffering=0) as file:
        for start in range(0, os.fstat(file.fileno()).st_size, _BLOCK):
            block = os.pread(file.fileno(), _BLOCK + len(keys[0]), start).decode("latin-1")
            if (clean := masked(block, keys)) != block:
                os.pwrite(file.fileno(), clean.encode("latin-1"), start)
