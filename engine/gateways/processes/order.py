"""All that a worker is told about one command. Every path in it is the engine's."""

from typing import Any, TypedDict

HISTORY = "history.pack"
CHANGES = "changes.pack"
NOTHING = ":"
"""The script of a command that is run only to have its checkout set up."""


class Opening(TypedDict):
    key: str
    repository: str
    worktree: str
    """Names one worktree of the engine's. Names sort by age."""
    printed: list[int]
    """The bytes of stdout and of stderr that the engine has."""
    save_every: float


class Setup(TypedDict):
    command: str
    timeout: float
    sandbox: dict[str, Any] | None
    round: str
    """A checkout that was set up in another round is set up again."""
    inputs: str | None
    """A digest of what it reads, if what it makes may serve another worktree."""
    tools: list[str]
    """Programs whose version it also depends on."""


class Contents(TypedDict):
    """What a checkout is to hold."""

    head: str
    tree: str
    """The files, whether or not they are committed."""
    refs: dict[str, str]
    shallow: str
    carried: list[str]
    """Paths that travel even though git ignores them."""
    era: str
    """When this changes, other ignored files are deleted, unless setup made them."""


class Order(TypedDict):
    spec: dict[str, Any]
    variables: dict[str, str]
    """Added to the worker's own."""
    pass_env: list[str] | None
    """Of an agent: the worker's own keys that it gets."""
    sandbox: dict[str, Any] | None
    exclusive: bool
    contents: Contents
    setup: Setup | None
    places: dict[str, str]
    """By role, the engine's folders that have a counterpart on the worker."""
    sends: list[str]
    returns: list[str]
    returns_edits: bool
    worktrees: list[str]
    """Those that the engine still has, of all that are older than `listed_at`."""
    listed_at: str
