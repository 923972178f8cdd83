"""An issue as a task's objective. Anyone may have written it, so it is quoted, not obeyed."""

import secrets
from collections.abc import Sequence

from engine.agents.prompt import load_prompt
from engine.gateways.forges import Comment, Issue
from stores.errors import InvalidInput
from stores.text import one_line, shorten

_PROMPT = load_prompt(__file__, "issue.md")
_REPLY = load_prompt(__file__, "issue_reply.md")
_LONGEST_BODY = 65_536
_LONGEST_COMMENT = 4000
_MOST_COMMENTS = 30


def objective_from(issue: Issue) -> str:
    """For people: the queue, the branch and the commit."""
    if issue.is_pull_request:
        raise InvalidInput(f"#{issue.number} is a pull request, not an issue: {issue.url}")
    if issue.state != "OPEN":
        raise InvalidInput(f"Issue #{issue.number} is closed. Reopen it first: {issue.url}")
    return f"Issue #{issue.number}: {one_line(issue.title)}"


def prompt_from(issue: Issue, owners_words: str = "", comments: Sequence[Comment] = ()) -> str:
    return _PROMPT.render(
        issue=issue,
        body=shorten(issue.body, _LONGEST_BODY),
        comments=[it.but(body=_shortened(it.body)) for it in comments[-_MOST_COMMENTS:]],
        fence=_fence(),
        owners_words=owners_words,
    ).strip()


def answer_from_reply(words: str) -> str:
    return _REPLY.render(words=_shortened(words), fence=_fence()).strip()


def _shortened(comment: str) -> str:
    return shorten(comment, _LONGEST_COMMENT)


def _fence() -> str:
    """Random, so that the text cannot hold the line that ends its own quotation."""
    return f"=== untrusted {secrets.token_hex(8)} ==="
