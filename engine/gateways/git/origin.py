"""Talking to `origin`."""

import re

from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.repository import Repository

_NETWORK_SECONDS = 120
# Whatever the owner's settings say, a fetch moves the refs it names and nothing else.
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap=")
_SLUG = re.compile(r"(?:\w[\w+]*://[^/]+/|[^/:]+:)(?:.*/)?([^/]+/[^/]+?)(?:\.git)?/?")


async def remotes(repository: Repository) -> tuple[str, ...]:
    return tuple((await repository.git.read("remote")).split())


async def push_urls(repository: Repository) -> tuple[str, ...]:
    found = await repository.git.read_or_none("config", "--get-regexp", r"^remote\..*\.pushurl$")
    return tuple(line.partition(" ")[2] for line in (found or "").splitlines())


async def exists(repository: Repository) -> bool:
    return "origin" in await remotes(repository)


async def slug(repository: Repository) -> str:
    """`owner/name`, if origin is on a host. Otherwise empty."""
    url = await repository.git.read_or_none("config", "--get", "remote.origin.url")
    match = _SLUG.fullmatch(url or "")
    return match[1] if match else ""


async def last_seen(repository: Repository, branch: str) -> str | None:
    return await repository.resolve(f"refs/remotes/origin/{branch}")


async def fetch(repository: Repository, branch: str) -> str | None:
    """Origin's tip of `branch`, or None if it has none. Raises GitError if unreachable."""
    try:
        await fetch_from(repository, "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
    except GitError as error:
        if "couldn't find remote ref" in error.output:
            return None
        raise
    return await last_seen(repository, branch)


async def fetch_from(repository: Repository, source: str, refspec: str) -> None:
    await repository.git.write(
        *_FETCH, "--no-recurse-submodules", "--", source, refspec, timeout=_NETWORK_SECONDS
    )


async def branches(repository: Repository, pattern: str = "*") -> dict[str, str]:
    """Asked of origin itself, not read from what was last fetched."""
    listing = await list_refs(repository, "--heads", f"refs/heads/{pattern}")
    pairs = (line.split("\t") for line in listing.splitlines())
    return {name.removeprefix("refs/heads/"): commit for commit, name in pairs}


async def list_refs(repository: Repository, kind: str, *patterns: str) -> str:
    asked = ("ls-remote", kind, "origin", *patterns)
    return await repository.git.write(*asked, timeout=_NETWORK_SECONDS)


async def push(git: Git, commit: str, branch: str, *, hooks: bool, timeout: float) -> None:
    """Never with force."""
    await _push(git, f"{commit}:refs/heads/{branch}", hooks=hooks, timeout=timeout)


async def push_tag(repository: Repository, name: str) -> None:
    """Fails if origin has another tag of that name."""
    await _push(repository.git, f"refs/tags/{name}:refs/tags/{name}")


async def delete(repository: Repository, branch: str, expected: str) -> None:
    """Fails if the branch has moved from `expected`."""
    ref = f"refs/heads/{branch}"
    await _push(repository.git, f":{ref}", f"--force-with-lease={ref}:{expected}")


async def _push(
    git: Git, refspec: str, *flags: str, hooks: bool = False, timeout: float = _NETWORK_SECONDS
) -> None:
    await git.write(
        *("push", "--no-follow-tags", "--recurse-submodules=no", *flags, "origin", refspec),
        settings=["remote.origin.mirror=false", "advice.pushUpdateRejected=false"],
        hooks=hooks,
        timeout=timeout,
    )
