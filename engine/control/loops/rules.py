"""What a loop refuses. Pure."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta

from engine.control.loops.loop import Counts, EvidenceFile, Judgement, Loop, LoopReview, Risk
from stores.errors import InvalidInput, Refused
from stores.text import counted, one_line
from stores.work.runs import failures

# The kernel stamps files from a coarser clock than the one that stamps events.
_CLOCK_TICK = timedelta(milliseconds=20)
_COUNT = re.compile(r"\s*([^=\s][^=]*?)\s*=\s*([0-9]{1,9})\s*")
_MOST_PATHS = 5
_HOW_TO_APPROVE = "`loop iterate --verdict approved --reviewer NAME --high 0 --medium 0`"


def require_attainable(risk: Risk, maximum: int) -> None:
    if maximum < risk.minimum:
        raise InvalidInput(
            f"With --risk {risk}, a loop takes at least {counted(risk.minimum, 'iteration')},"
            f" so it could never complete with --max {maximum}."
        )


def require_room(loop: Loop) -> None:
    if len(loop.history) >= loop.terms.max_iterations:
        raise Refused(
            f"The loop has reached its maximum of {counted(len(loop.history), 'iteration')}."
            " Complete it or cancel it."
        )


def require_new(loop: Loop, evidence: EvidenceFile, written_at: datetime) -> None:
    for iteration in loop.history:
        if iteration.evidence.sha256 == evidence.sha256:
            raise Refused(
                f"{evidence.source} is identical to the evidence of iteration"
                f" {iteration.iteration}. Write what you have found since."
            )
    if written_at + _CLOCK_TICK < (loop.last_iteration_at or loop.started_at):
        since = f"iteration {len(loop.history)}" if loop.history else "the loop started"
        raise Refused(f"{evidence.source} is stale: it was written before {since}.")


def counts_from(text: str) -> Counts:
    counts: Counts = {}
    for part in text.split(","):
        match = _COUNT.fullmatch(part)
        if match is None:
            raise InvalidInput(f"'{part}' is not a pass count. Write it like unit=42,e2e=7.")
        suite = one_line(match[1]).casefold()
        if suite in counts:
            raise InvalidInput(f"The suite '{suite}' is counted twice.")
        counts[suite] = int(match[2])
    return counts


def require_no_regression(loop: Loop, passing: Counts) -> None:
    for suite, count in passing.items():
        if count < loop.baseline.get(suite, 0):
            raise Refused(
                f"Passing tests in '{suite}' regressed from {loop.baseline[suite]} to {count}."
                " If that is intended, record it with `foundry loop baseline -c SUITE=COUNT`."
            )


def review_from(
    verdict: Judgement | None, reviewer: str | None, high: int | None, medium: int | None
) -> LoopReview | None:
    """A count that is left out is not taken for zero."""
    if (verdict, reviewer, high, medium) == (None, None, None, None):
        return None
    name = one_line(reviewer or "")
    if verdict is None or not name or high is None or medium is None:
        given = {
            "--verdict": verdict,
            "--reviewer": name or None,
            "--high": high,
            "--medium": medium,
        }
        missing = ", ".join(flag for flag, value in given.items() if value is None)
        raise InvalidInput(f"A review also needs {missing}.")
    return LoopReview(verdict=verdict, reviewer=name, high=high, medium=medium)


def obstacles_to_completing(
    loop: Loop, changed: Sequence[str], lost: Sequence[EvidenceFile], preflight_stands: bool
) -> list[str]:
    """`changed` is since the last iteration. `lost` is evidence that the archive no longer has."""
    found, done, risk = [], len(loop.history), loop.terms.risk
    if done < risk.minimum:
        needed = counted(risk.minimum, "iteration")
        found.append(f"With --risk {risk}, a loop needs at least {needed}. This one has {done}.")
    if unapproved := _why_unapproved(loop.history[-1].review if loop.history else None):
        found.append(unapproved)
    elif changed:
        more = f" and {len(changed) - _MOST_PATHS} more" * (len(changed) > _MOST_PATHS)
        names = one_line(", ".join(changed[:_MOST_PATHS]))
        found.append(f"The tree has changed since it was approved: {names}{more}. Review it again.")
    found += [f"The archived evidence {it.archive} is missing or altered." for it in lost]
    if loop.preflight and preflight_stands and (failed := failures(loop.preflight.results)):
        found.append(f"Preflight failed on this tree: {failed}.")
    return found


def _why_unapproved(review: LoopReview | None) -> str | None:
    if review is None:
        return f"The last iteration must be approved. Record it with {_HOW_TO_APPROVE}."
    if review.verdict is not Judgement.APPROVED:
        return f"The last iteration is not approved: {review.reviewer} said {review.verdict}."
    if review.high or review.medium:
        return f"{review.reviewer} left {review.high} high and {review.medium} medium findings."
    return None
