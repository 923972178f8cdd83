"""Applying what the owner said to a registry entry."""

import os
from pathlib import Path

from stores.errors import InvalidInput, SettingsError
from stores.record import Json, Record
from stores.settings.document import validate
from stores.settings.registry import Actions, Project
from stores.text import storable


class ProjectFields(Record):
    """What the owner said. None leaves a field alone, and an empty value clears it."""

    name: str | None = None
    path: Path | None = None
    stack: str | None = None
    agent: str | None = None
    repo: str | None = None
    branch: str | None = None
    iterate: bool | None = None
    maintain: bool | None = None
    push: bool | None = None
    audit: bool | None = None
    release: bool | None = None
    install_command: str | None = None
    install_brew: str | None = None
    clear_install: bool = False
    installs_skill: str | None = None
    notes: str | None = None
    skip: str | None = None
    timeout_secs: int | None = None
    update_policy: str | None = None
    landing: str | None = None
    setup_command: str | None = None
    copy_globs: tuple[str, ...] | None = None
    remote: str | None = None


def absolute(path: Path) -> Path:
    return Path(os.path.expanduser(str(path).strip())).resolve()


def applied(entry: Json, fields: ProjectFields) -> Project:
    said = {name: value for name, value in fields if value is not None}
    if any(storable(str(value)) != str(value) for value in (*said.values(), entry["path"])):
        raise InvalidInput("Names and paths must be valid UTF-8.")
    actions = {name: said.pop(name) for name in Actions.model_fields if name in said}
    installs = {
        way: said.pop(f"install_{way}") for way in ("command", "brew") if f"install_{way}" in said
    }
    if len(installs) + said.pop("clear_install") > 1:
        raise InvalidInput(
            "Give only one of --install-command, --install-brew and --clear-install."
        )
    if installs or fields.clear_install:
        said["install"] = installs or None
    if skill := fields.installs_skill:
        said["installs_skill"] = {"true": True, "false": False}.get(
            skill.lower(), {"command": skill}
        )
    if fields.path:
        said["path"] = absolute(fields.path)
    if fields.copy_globs is not None:
        said["copy"] = [glob for glob in said.pop("copy_globs") if glob.strip()]
    cleared = {
        name: None for name in ("notes", "setup_command", "installs_skill") if said.get(name) == ""
    }
    merged = entry | said | cleared | {"actions": entry.get("actions", {}) | actions}
    try:
        return validate(Project, merged, "the project")
    except SettingsError as error:
        raise InvalidInput(str(error)) from None
