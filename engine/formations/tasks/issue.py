"""An issue as a task's objective. Anyone may have written it, so it is quoted, not obeyed."""

import secrets

from engine.agents.prompt import load_prompt
from engine.gateways.forges import Issue
from stores.errors import InvalidInput
from stores.text import one_line

_PROMPT = load_prompt(__file__, "issue.md")


def objective_from(issue: Issue) -> str:
    """For people: the queue, the branch and the commit."""
    if issue.is_pull_request:
        raise InvalidInput(f"#{issue.number} is a pull request, not an issue: {issue.url}")
    if issue.state != "OPEN":
        raise InvalidInput(f"Issue #{issue.number} is closed. Reopen it first: {issue.url}")
    return f"Issue #{issue.number}: {one_line(issue.title)}"


def prompt_from(issue: Issue, owners_words: str) -> str:
    # Random, so that the issue cannot hold the line that ends its own quotation.
    fence = f"=== untrusted {secrets.token_hex(8)} ==="
    return _PROMPT.render(issue=issue, fence=fence, owners_words=owners_words).strip()
