"""Telling the people on a pull request what was done about each thing that they raised.

Of all that an agent says, only what it marks as a reply is posted.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.gateways.forges import Forge, ForgeRefused, Post, postable
from stores.text import digest, shorten
from stores.work.items import PullRequest
from stores.work.pull_requests import Answer, Fault, FaultKind

_REPLY = re.compile(r"^[ \t>*_-]*Reply (\d{1,3})[*_]*:[*_]*[ \t]*(\S.*)$", re.MULTILINE | re.I)
_LONGEST_REPLY = 1000


def replies_in(accounts: Iterable[str], faults: Sequence[Fault]) -> dict[str, str]:
    """By the key of the fault, which the agent knows by its number. Its last word stands."""
    said = {int(number): words for each in accounts for number, words in _REPLY.findall(each)}
    return {fault.key: said[n].strip() for n, fault in enumerate(faults, start=1) if n in said}


def answers_to(
    faults: Iterable[Fault], replies: Mapping[str, str], pushed: str | None, worktree: Path
) -> list[Answer]:
    did = f"Foundry pushed {pushed}." if pushed else "Foundry changed nothing for this."

    def answer(fault: Fault) -> Answer:
        reply = postable(shorten(replies.get(fault.key, ""), _LONGEST_REPLY), worktree)
        return Answer(to=fault.but(text=""), text=f"{reply}\n\n{did}".strip())

    return [answer(fault) for fault in faults]


async def post(forge: Forge, proposed: PullRequest, answers: Sequence[Answer]) -> None:
    """A line comment is answered in its thread, and all else in one comment. Safe to repeat."""
    comments = {str(each.id): each for each in await forge.line_comments(proposed.number)}
    rest = []
    for answer in answers:
        if answer.to.kind is not FaultKind.COMMENT:
            rest.append(answer)
        elif comment := comments.get(answer.to.id):  # Or it has been deleted.
            with suppress(ForgeRefused):  # The conversation may have been locked.
                await forge.reply(
                    proposed.number, comment, Post(_key(proposed, [answer]), answer.text)
                )
    if rest:
        text = "\n\n".join(f"> {postable(each.to.title)}\n\n{each.text}" for each in rest)
        with suppress(ForgeRefused):
            await forge.comment_on_pull_request(proposed.number, Post(_key(proposed, rest), text))


def _key(proposed: PullRequest, answers: Iterable[Answer]) -> str:
    return f"{proposed.url} {digest(' '.join(each.to.key for each in answers))}"
