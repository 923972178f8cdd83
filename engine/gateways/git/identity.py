"""Who the owner's own `git commit` would say they are, and how it would sign.

Conditional includes and `config.worktree` apply to their checkout and not to a worktree of
Foundry's, so git is asked there and the answer travels as settings.
"""

import asyncio
import os
import re
from pathlib import Path

from engine.gateways.git.commands import Git
from engine.gateways.git.config import read_config

_STAND_IN_NAME = "Foundry"
_STAND_IN_EMAIL = "foundry@localhost"
_ROLES = ("author", "committer")
_KEYS = r"^((user|author|committer)\.(name|email)|user\.signingkey|(commit|tag)\.gpgsign|gpg\..*)$"
_IDENT = re.compile(r"(.*) <(.*)> \S+ \S+")


async def identity_settings(owner: Git) -> list[str]:
    asked = (owner.ask("var", f"GIT_{role.upper()}_IDENT") for role in _ROLES)
    entries, answers = await asyncio.gather(read_config(owner, _KEYS), asyncio.gather(*asked))
    given = {"commit.gpgsign": "false"} | {entry.key: entry.value for entry in entries}
    settings = {key: _anchored(key, given, owner.directory) for key in given}
    for role, (_, answer, _) in zip(_ROLES, answers, strict=True):
        found = _IDENT.fullmatch(answer)
        name, email = found.groups() if found else _stand_in(role, given)
        settings |= {f"{role}.name": name, f"{role}.email": email}
    return [f"{key}={value}" for key, value in settings.items()]


def _stand_in(role: str, given: dict[str, str]) -> tuple[str, str]:
    """The owner's own commit would fail. Whatever part they have set still counts."""
    name = given.get(f"{role}.name") or given.get("user.name", "")
    email = given.get(f"{role}.email") or given.get("user.email") or os.environ.get("EMAIL")
    return name if any(map(str.isalnum, name)) else _STAND_IN_NAME, email or _STAND_IN_EMAIL


def _anchored(key: str, given: dict[str, str], checkout: Path) -> str:
    """A key file or a signing program may be named relative to the checkout."""
    value = given[key]
    is_key_file = key == "user.signingkey" and given.get("gpg.format") == "ssh"
    is_program = key.endswith(".program") and "/" in value
    is_path = (is_key_file or is_program) and os.path.isfile(checkout / value)
    return str(checkout / value) if is_path else value
