"""Tags, here and on origin. Nothing in this file can move or delete one."""

from engine.gateways.git import origin
from engine.gateways.git.repository import Repository

_PREFIX = "refs/tags/"


async def local(repository: Repository) -> dict[str, str]:
    """The commit of each, by name."""
    listing = await repository.git.read_or_none("show-ref", "--tags", "--dereference")
    return _peeled(listing or "")


async def on_origin(repository: Repository) -> dict[str, str]:
    return _peeled(await origin.list_refs(repository, "--tags"))


async def create(
    repository: Repository, name: str, commit: str, message: str, timeout: float
) -> None:
    """Annotated, and signed if the owner's settings say so."""
    await repository.git.write(
        *("tag", "--annotate", "--cleanup=whitespace", "--file=-", "--", name, commit),
        stdin=message,
        settings=await repository.identity(),
        timeout=timeout,
    )


def _peeled(listing: str) -> dict[str, str]:
    """An annotated tag has a second line, ending `^{}`, that gives its commit."""
    pairs = (line.split() for line in listing.splitlines())
    return {ref.removeprefix(_PREFIX).removesuffix("^{}"): target for target, ref in pairs}
