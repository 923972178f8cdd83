"""Reaching the remote from a worktree of Foundry's as the owner does from their checkout.

Git takes a relative address from the top of the working tree that it runs in, and gives each
working tree its own conditional includes and `config.worktree`.
"""

import os
import re
from dataclasses import dataclass

from engine.gateways.git.commands import Git
from engine.gateways.git.config import Entry, read_config
from engine.gateways.git.repository import Repository
from stores.settings.registry import DEFAULT_REMOTE

_CONDITIONS = ("includeif.", "extensions.worktreeconfig")
_TRANSPORT = (
    r"^((remote|url|credential|http|ssh|protocol|push|includeif)\."
    r"|core\.(sshcommand|askpass|gitproxy)$|extensions\.worktreeconfig$)"
)
_NOT_RELATIVE = re.compile(r"[/~]|[^/]*:")


@dataclass(frozen=True)
class Route:
    """How to push from a worktree."""

    destinations: tuple[str, ...]
    """The remote's name, so that a hook is told it. Failing that, its addresses."""
    settings: tuple[str, ...] = ()


async def route_from(worktree: Git, repository: Repository) -> Route:
    name = repository.remote
    entries = await read_config(repository.git, _TRANSPORT)
    settings = await _includes_missing_from(worktree, entries)
    urls = [it.value for it in entries if it.key == f"remote.{name}.url"]
    push_urls = [it.value for it in entries if it.key == f"remote.{name}.pushurl"]
    rewrites = [it.key.removeprefix("url.") for it in entries if it.key.startswith("url.")]
    if not settings and not any(map(_is_relative, [*urls, *push_urls, *rewrites])):
        return Route((name,))
    wanted = await for_pushing(repository)
    rule = "insteadOf" if push_urls else "pushInsteadOf"
    pairs = zip(push_urls or urls, wanted, strict=False)
    settings += [f"url.{address}.{rule}={written}" for written, address in pairs]
    if urls and (address := await for_fetching(repository)):  # A hook may fetch.
        settings.append(f"url.{address}.insteadOf={urls[0]}")
    # A rule of the owner's wins over an equally long one of these, and `-c` cannot say every path.
    settings = [setting for setting in settings if setting.count("=") == 1]
    options = [word for setting in settings for word in ("-c", setting)]
    _, found, _ = await worktree.ask(*options, "remote", "get-url", "--push", "--all", "--", name)
    return Route((name,) if found.split("\n") == wanted else tuple(wanted), tuple(settings))


async def for_fetching(repository: Repository) -> str | None:
    """None if there is no such remote."""
    code, url, _ = await repository.git.ask("remote", "get-url", "--", repository.remote)
    return None if code else _absolute(url, repository)


async def for_pushing(repository: Repository) -> list[str]:
    urls = await repository.git.read(
        "remote", "get-url", "--push", "--all", "--", repository.remote
    )
    return [_absolute(url, repository) for url in urls.split("\n")]


async def for_submodules(worktree: Git, repository: Repository) -> list[str]:
    """Initialise a worktree's submodules. Returns the settings with which to update them."""
    # An address such as `../lib.git` is relative to origin's, or else to the checkout.
    base = await for_fetching(repository) or repository.checkout
    await worktree.write(
        "submodule", "--quiet", "init", settings=[f"remote.{DEFAULT_REMOTE}.url={base}"]
    )
    return [
        f"{entry.key}={_absolute(entry.value, repository)}"
        for entry in await read_config(worktree, r"^submodule\..*\.url$")
        if _is_relative(entry.value)
    ]


async def _includes_missing_from(worktree: Git, owners: list[Entry]) -> list[str]:
    """Whole files, since a value may be a credential, which a command line would show."""
    if not any(entry.key.startswith(_CONDITIONS) for entry in owners):
        return []
    seen = {entry.file for entry in await read_config(worktree, _TRANSPORT)}
    missing = (entry.file for entry in owners if entry.file and entry.file not in seen)
    return [f"include.path={file}" for file in dict.fromkeys(missing)]


def _is_relative(url: str) -> bool:
    return not _NOT_RELATIVE.match(url)


def _absolute(url: str, repository: Repository) -> str:
    return os.path.realpath(repository.checkout / url) if _is_relative(url) else url
