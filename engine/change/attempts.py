"""Keeping each attempt at a change, and telling when another is not worth paying for."""

from engine.change.gate_report import gate_report, refusal_report
from engine.change.pipeline import Feedback
from engine.change.verdict import Verdict, findings_report
from engine.change.workspace import Workspace
from stores.text import one_line
from stores.work.change_policy import Cause
from stores.work.runs import ATTEMPT_REFS, Run, failures


async def keep(space: Workspace, for_owner: bool = False) -> Workspace:
    """The run's commit stands for its current attempt."""
    run = space.run
    if not run.has_work or not (space.policy.repairs or run.free_attempts or for_owner):
        return space
    ref = f"{ATTEMPT_REFS}{run.item_id}/{run.attempts}"
    await space.repository.git.write("update-ref", ref, space.commit)
    return space.but(attempt_commits=run.attempt_commits | {run.attempts: space.commit})


async def repeated(space: Workspace) -> int | None:
    """The earlier attempt that has already been turned down with the same result, if any."""
    run, repository = space.run, space.repository
    if not run.repairs or not space.policy.repairs:
        return None
    if run.cause is Cause.OWNER:  # They may have asked for no change, or for an earlier one.
        return None
    if not run.has_work:  # Trunk may have had the same change, or else the agent gave up.
        return None if run.cause is Cause.CONFLICT else run.retries
    tree = await repository.tree_of(space.commit)
    for number, repair in reversed(list(enumerate(run.repairs, start=1))):
        earlier = run.attempt_commits.get(number)
        if run.revision and number < run.revision.after_attempt + bool(run.revision.order):
            break  # A person may ask for an earlier attempt back, and the owner for another try.
        if repair.cause is Cause.OWNER:  # That attempt was not turned down.
            continue
        if not earlier or await repository.tree_of(earlier) != tree:
            continue
        reworded = await repository.message_of(earlier) != await repository.message_of(space.commit)
        on_same_base = await repository.resolve(f"{earlier}^") == run.base
        if on_same_base and not (reworded and repair.cause is Cause.HOOK):
            return number
    return None


def why_stopped(run: Run, same_as: int, agent_said: str) -> str:
    did = f"went back to attempt {same_as}"
    if same_as == run.retries:
        did = "changed nothing" if run.has_work else "undid the change"
    said = f", and its agent said: {one_line(agent_said, 200)}" if agent_said.strip() else ""
    return f"{one_line(run.repairs[same_as - 1].summary, 300)}; attempt {run.attempts} {did}{said}"


def left_unmended(run: Run, verdict: Verdict | None) -> Feedback | None:
    """All that was wrong with a run that has ended, for the item that takes up its work."""
    wrong = {
        Cause.GATES: failures(run.gates) and gate_report(run.gates),
        Cause.HOOK: run.commit_refusal and refusal_report(run.commit_refusal),
        Cause.REVIEW: verdict and findings_report(verdict, run.review),
    }
    found = {cause: evidence for cause, evidence in wrong.items() if evidence}
    return Feedback(next(iter(found)), "\n\n".join(found.values())) if found else None
