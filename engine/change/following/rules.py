"""What an open pull request calls for. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from engine.change.pipeline import Feedback, next_stage
from engine.gateways.forges import REVIEW_STATUS, CommitCheck, LineComment, Review, marker_in
from stores.text import one_line, shorten, storable
from stores.work.change_policy import Cause, ChangePolicy, Stage
from stores.work.pull_requests import Fault, FaultKind, Followed, Unfinished

_LONGEST_REQUEST = 4000
_MOST_AT_ONCE = 30


@dataclass(frozen=True)
class Revise:
    head: str
    faults: tuple[Fault, ...]
    policy: ChangePolicy
    """With the repairs counted afresh, if they are to be."""
    resumes: Unfinished | None


@dataclass(frozen=True)
class NeedsOwner:
    why: str


def next_move(
    followed: Followed, head: str, faults: Sequence[Fault], policy: ChangePolicy, attempts: int
) -> Revise | NeedsOwner | None:
    """`faults` have not been answered. `attempts` are those that count against the repairs."""
    keys, order, left = {fault.key for fault in faults}, followed.order, followed.unfinished
    if left and left.keys and not keys.intersection(left.keys) and not order:
        left = None  # A check passed when it was run again, say, or a thread was resolved.
    untried = [fault for fault in faults if not left or fault.key not in left.keys]
    # Work on an older head would hide what people have pushed since from the agent.
    resumes = left if left and (left.head == head or (order and order.lands)) else None
    if order and order.lands:
        return Revise(head, tuple(it for it in faults if it not in untried), policy, resumes)
    taken = tuple([*untried, *(it for it in faults if it not in untried)][:_MOST_AT_ONCE])
    if order:  # The attempt that the owner asks for is no repair.
        return Revise(head, taken, policy.but(uncounted=attempts), resumes)
    if not untried:
        return NeedsOwner(left.why) if left and (left.keys or left.head == head) else None
    if any(fault.is_from_person for fault in untried):
        policy = policy.but(uncounted=attempts - 1)
    if next_stage(policy, attempts, feedback_of(taken)) is Stage.REPAIR:
        return Revise(head, taken, policy, resumes)
    return NeedsOwner(summary_of(faults) + ", and no repair is left" * (policy.repairs > 0))


def feedback_of(faults: Sequence[Fault]) -> Feedback:
    evidence = "\n\n".join(f"{fault.title}\n{fault.text}".strip() for fault in faults)
    return Feedback(Cause.PULL_REQUEST, summary_of(faults) or "the owner asked for more", evidence)


def summary_of(faults: Sequence[Fault]) -> str:
    more = [f"and {len(faults) - 2} more"] if faults[2:] else []
    return "; ".join([*(fault.title for fault in faults[:2]), *more])


def failed_checks(head: str, checks: Iterable[CommitCheck]) -> dict[Fault, CommitCheck]:
    """Running one again makes no new fault of it. Foundry's own review is not one."""
    failed = (it for it in checks if it.state == "failure" and it.name != REVIEW_STATUS)
    return {
        _fault(FaultKind.CHECK, f"{head}:{name}", f"the check {name} failed", check.summary): check
        for name, check in sorted({storable(it.name): it for it in failed}.items())
    }


def conflict(head: str, trunk: str) -> Fault:
    return _fault(FaultKind.CONFLICT, head, f"it conflicts with {trunk}", "")


def standing_requests(reviews: Iterable[Review]) -> list[Review]:
    """Those that ask for changes, unless their author has approved since."""
    standing: list[Review] = []
    for review in reviews:
        if review.verdict == "approved":
            standing = [each for each in standing if each.author != review.author]
        elif review.verdict == "changes_requested":
            standing.append(review)
    return standing


def requested(review: Review) -> Fault:
    title = f"{review.author} asked for changes"
    return _fault(FaultKind.REVIEW, str(review.id), title, review.body)


def open_comments(comments: Iterable[LineComment]) -> list[LineComment]:
    return [each for each in comments if not each.resolved and marker_in(each.body) is None]


def commented(comment: LineComment, before: Iterable[LineComment] = ()) -> Fault:
    """`before` is what was said earlier in its thread, by those who may be listened to."""
    place = f"{comment.path}:{comment.line}" if comment.line else comment.path
    earlier = [f"(Earlier, {_speaker(it)} wrote: {one_line(it.body, 300)})" for it in before]
    text = "\n".join([*earlier[-3:], comment.body])
    return _fault(
        FaultKind.COMMENT, str(comment.id), f"{comment.author} commented on {place}", text
    )


def _speaker(comment: LineComment) -> str:
    return "Foundry" if marker_in(comment.body) else comment.author


def is_green(checks: Sequence[CommitCheck]) -> bool:
    """With no check at all, they may only not have started."""
    states = {check.state for check in checks}
    return "success" in states and states <= {"success", "neutral"}


def _fault(kind: FaultKind, id_: str, title: str, text: str) -> Fault:
    text = shorten(storable(text).strip(), _LONGEST_REQUEST)
    return Fault(kind=kind, id=id_, title=one_line(title, 160), text=text)
