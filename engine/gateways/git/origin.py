"""Talking to the remote that trunk follows: `origin`, unless the project names another."""

import re

from engine.gateways.git.addresses import Route, route_from
from engine.gateways.git.commands import Git, GitError
from engine.gateways.git.repository import Repository
from stores.errors import FoundryError
from stores.text import one_line

_NETWORK_SECONDS = 120
# Whatever the owner's settings say, a fetch moves the refs it names and nothing else.
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap=")
_PUSH = ("push", "--no-follow-tags", "--recurse-submodules=no")
_PROMISOR = r"^remote\..*\.promisor$"
_SLUG = re.compile(r"(?:\w[\w+]*://[^/]+/|[^/:]+:)(?:.*/)?([^/]+/[^/]+?)(?:\.git)?/?")


async def remotes(repository: Repository) -> tuple[str, ...]:
    return tuple(filter(None, (await repository.git.read("remote")).split("\n")))


async def push_urls(repository: Repository) -> tuple[str, ...]:
    found = await repository.git.read_or_none("config", "--get-regexp", r"^remote\..*\.pushurl$")
    return tuple(line.partition(" ")[2] for line in (found or "").splitlines())


async def exists(repository: Repository) -> bool:
    return repository.remote in await remotes(repository)


async def slug(repository: Repository) -> str:
    """`owner/name`, if origin is on a host. Otherwise empty."""
    url = await repository.git.read_or_none("config", "--get", f"remote.{repository.remote}.url")
    match = _SLUG.fullmatch(url or "")
    return match[1] if match else ""


def tracking_ref(repository: Repository, branch: str) -> str:
    return f"refs/remotes/{repository.remote}/{branch}"


def refspec(repository: Repository, branch: str) -> str:
    return f"+refs/heads/{branch}:{tracking_ref(repository, branch)}"


async def last_seen(repository: Repository, branch: str) -> str | None:
    return await repository.resolve(tracking_ref(repository, branch))


async def fetch(repository: Repository, branch: str) -> str | None:
    """Origin's tip of `branch`, or None if it has none. Raises GitError if unreachable."""
    return await last_seen(repository, branch) if await refresh(repository, branch) else None


async def refresh(repository: Repository, branch: str) -> bool:
    """Move the tracking ref. False if origin has no such branch. Raises GitError if unreachable."""
    try:
        await fetch_from(repository, repository.remote, refspec(repository, branch))
    except GitError as error:
        if "couldn't find remote ref" in error.output:
            return False
        raise
    return True


async def fetch_from(repository: Repository, source: str, refs: str) -> None:
    await repository.git.write(
        *_FETCH, "--no-recurse-submodules", "--", source, refs, timeout=_NETWORK_SECONDS
    )


async def fetch_missing_files(repository: Repository, commit: str) -> None:
    """For a partial clone. Git would fetch them unasked, but in a worktree it may not know how."""
    listing = ("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print")
    asked: list[str] = []
    while True:  # A folder has to arrive before its files can be missed.
        objects = (await repository.git.read(*listing, commit, "--")).split()
        missing = [name[1:] for name in objects if name.startswith("?")]
        if not missing or missing == asked:
            return
        asked = missing
        promisors = await repository.git.read_or_none("config", "--get-regexp", _PROMISOR, "true")
        try:
            await repository.git.write(
                *(*_FETCH, "--no-recurse-submodules", "--filter=blob:none", "--stdin", "--"),
                _promisor_among(promisors or "", repository.remote),
                stdin="".join(f"{name}\n" for name in missing),
                settings=["fetch.negotiationAlgorithm=noop"],
            )
        except GitError as error:
            raise FoundryError(
                f"{repository.checkout} is a partial clone that lacks files of {commit[:12]}."
                f" Try again when they can be fetched: {one_line(error.output)}"
            ) from None


def _promisor_among(listing: str, preferred: str) -> str:
    names = re.findall(r"^remote\.(.*)\.promisor ", listing, re.MULTILINE)
    return preferred if preferred in names or not names else str(names[0])


async def branches(repository: Repository, pattern: str = "*") -> dict[str, str]:
    """Asked of origin itself, not read from what was last fetched."""
    listing = await list_refs(repository, "--heads", f"refs/heads/{pattern}")
    pairs = (line.split("\t") for line in listing.splitlines())
    return {name.removeprefix("refs/heads/"): commit for commit, name in pairs}


async def list_refs(repository: Repository, kind: str, *patterns: str) -> str:
    asked = ("ls-remote", kind, "--", repository.remote, *patterns)
    return await repository.git.write(*asked, timeout=_NETWORK_SECONDS)


async def push(
    repository: Repository,
    commit: str,
    branch: str,
    *,
    hooks: bool,
    timeout: float,
    worktree: Git | None = None,
) -> None:
    """Never with force. From `worktree`, if a hook is to see the commit's files."""
    route = await route_from(worktree, repository) if worktree else Route((repository.remote,))
    for destination in route.destinations:
        await (worktree or repository.git).write(
            *(*_PUSH, "--", destination, f"{commit}:refs/heads/{branch}"),
            settings=[*route.settings, *_push_settings(repository, branch)],
            hooks=hooks,
            timeout=timeout,
        )
    if route.destinations != (repository.remote,):
        await repository.git.write("update-ref", tracking_ref(repository, branch), commit)


async def push_tag(repository: Repository, name: str) -> None:
    """Fails if origin has another tag of that name."""
    await repository.git.write(
        *(*_PUSH, "--", repository.remote, f"refs/tags/{name}:refs/tags/{name}"),
        settings=_push_settings(repository),
        timeout=_NETWORK_SECONDS,
    )


async def delete(repository: Repository, branch: str, expected: str) -> None:
    """Fails if the branch has moved from `expected`."""
    ref = f"refs/heads/{branch}"
    await repository.git.write(
        *(*_PUSH, f"--force-with-lease={ref}:{expected}", "--", repository.remote, f":{ref}"),
        settings=_push_settings(repository, branch),
        timeout=_NETWORK_SECONDS,
    )


def _push_settings(repository: Repository, branch: str | None = None) -> list[str]:
    remote, quiet = f"remote.{repository.remote}", "advice.pushUpdateRejected=false"
    if "=" in remote:  # `-c` cannot name it.
        return [quiet]
    # A single-branch clone would not otherwise record where the branch is.
    tracking = [f"{remote}.fetch={refspec(repository, branch)}"] if branch else []
    return [f"{remote}.mirror=false", quiet, *tracking]
