"""Whose words on an issue count. Anyone may write there, but only writers may direct an agent."""

from collections.abc import Collection, Sequence

from engine.gateways.forges import Comment, IssueHistory, Labelling, marker_in
from stores.work.items import Question


def labelling_of(history: IssueHistory, label: str) -> Labelling | None:
    """The one that put the label there now."""
    its_own = [it for it in history.labellings if it.label.casefold() == label.casefold()]
    return its_own[-1] if its_own and its_own[-1].added else None


def changed_since(history: IssueHistory, labelling: Labelling, writers: Collection[str]) -> bool:
    """Whether its text may no longer be what the labeller read.

    Where a comment cannot be told from an edit, a writer's issue passes: only writers can edit it.
    """
    edited = history.edited_at is not None and history.edited_at > labelling.at
    return edited and (history.edits_are_known or history.author not in writers)


def comments_that_count(
    comments: Sequence[Comment], author: str, labelling: Labelling, writers: Collection[str]
) -> list[Comment]:
    """Writers', and those of the issue's author that the label vouched for along with its body."""

    def counts(comment: Comment) -> bool:
        if comment.edited_at and comment.edited_at >= labelling.at:
            return False
        vouched_for = comment.author == author and comment.created_at < labelling.at
        return vouched_for or comment.author in writers

    return [it for it in comments if counts(it) and not marker_in(it.body)]


def replies_to(marker: str, login: str, comments: Sequence[Comment]) -> list[Comment]:
    """What people have said since Foundry's comment. Anyone can copy a marker, but not a login."""
    for at, comment in enumerate(comments):
        if marker_in(comment.body) == marker and comment.author.casefold() == login.casefold():
            later = comments[at + 1 :]
            return [it for it in later if not marker_in(it.body) and own_words(it)]
    return []


def own_words(comment: Comment) -> str:
    """Without what it quotes, which may be anyone's."""
    lines = comment.body.splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith(">")).strip()


def option_picked(question: Question, comment: Comment) -> str | None:
    offered = {str(number): option for number, option in enumerate(question.options, start=1)}
    return offered.get(own_words(comment).removesuffix("."))
