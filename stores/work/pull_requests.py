"""What has been asked for on an open pull request, and what has been done about it."""

from enum import StrEnum

from stores.database import Tx
from stores.record import Record
from stores.work.change_policy import ChangePolicy
from stores.work.items import PullRequest


class FaultKind(StrEnum):
    CHECK = "check"
    CONFLICT = "conflict"
    REVIEW = "review"
    COMMENT = "comment"


class Fault(Record):
    """Something on a pull request that calls for a change. Its words are not to be trusted."""

    kind: FaultKind
    id: str
    """A check or a conflict is a fault of one commit, and so is new again after a push."""
    title: str
    text: str = ""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}"

    @property
    def is_from_person(self) -> bool:
        return self.kind in (FaultKind.REVIEW, FaultKind.COMMENT)


class Answer(Record):
    """What is to be posted about a fault."""

    to: Fault
    text: str


class OwnersOrder(Record):
    """`queue resume` or `queue land`, on an item whose pull request needs the owner."""

    lands: bool = False
    note: str = ""
    agent: str | None = None


class Revision(Record):
    """The attempts that follow from some faults, up to a push or to giving up."""

    pull_request: PullRequest
    head: str
    """The commit of the pull request that it builds on."""
    faults: tuple[Fault, ...]
    earlier: tuple[Fault, ...] = ()
    """What people asked for before, which the whole change must go on meeting."""
    order: OwnersOrder | None = None
    after_attempt: int
    policy: ChangePolicy
    """The run's own, which it goes back to."""
    level_tree: str | None = None
    """`head` with trunk merged in, if that took no agent."""
    replies: dict[str, str] = {}  # noqa: RUF012
    """By a fault's key: what an agent has said to it in a revision that was not pushed."""


class Unfinished(Record):
    """A revision that ended with something left for the owner."""

    head: str
    keys: tuple[str, ...]
    """Of the faults that it did not answer."""
    why: str
    commit: str | None = None
    """Its work, which was not pushed."""
    replies: dict[str, str] = {}  # noqa: RUF012


class Followed(Record):
    url: str
    answered: tuple[Fault, ...] = ()
    """What people have asked for. Other faults go with the commit that had them."""
    ignored: tuple[str, ...] = ()
    """The keys of what was written by someone who could not write to the repository then."""
    unposted: tuple[Answer, ...] = ()
    unfinished: Unfinished | None = None
    order: OwnersOrder | None = None
    merge_asked_at: str | None = None
    """The commit that the forge has been asked to merge."""

    @property
    def done_with(self) -> set[str]:
        return {*self.ignored, *(fault.key for fault in self.answered)}


def get(tx: Tx, url: str) -> Followed:
    row = tx.execute("SELECT body FROM followed_pull_requests WHERE url = ?", (url,)).fetchone()
    return Followed(url=url) if row is None else Followed.model_validate_json(row[0])


def save(tx: Tx, followed: Followed) -> None:
    row = (followed.url, followed.to_text())
    tx.execute("INSERT OR REPLACE INTO followed_pull_requests VALUES (?, ?)", row)


def forget(tx: Tx, url: str) -> None:
    tx.execute("DELETE FROM followed_pull_requests WHERE url = ?", (url,))
