"""Waiting for a task's candidates, choosing one, and taking up its work."""

from functools import partial
from typing import NamedTuple

from engine.agents.answers import Question
from engine.agents.messages import in_words
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import Site
from engine.change.ending import report_unfinished
from engine.change.stages.prepare import choose_base
from engine.change.stages.review import DIFF_IN_PROMPT
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext, Wait
from engine.formations.tasks.best_of import candidates
from engine.formations.tasks.best_of.candidates import Candidate, Standing
from engine.formations.tasks.payloads import ExecutionRequested, WorkTakenUp, request_of
from engine.gateways.crash_points import crash_point
from engine.gateways.git.excerpt import Excerpt, excerpt
from engine.work import lifecycle, telling, transitions
from engine.work.conditions import Conditions
from stores.database import Tx
from stores.errors import FoundryError, StoreError
from stores.events import Payload
from stores.record import Record
from stores.settings.agents import Tier
from stores.text import counted, one_line
from stores.work import items, messages

_BY_ITS_GATES = {
    Standing.GREEN: "it alone passed its gates",
    Standing.HELD: "none was clear to land, but it passed its gates",
    Standing.RED: "none passed its gates, and it failed the fewest",
    Standing.UNCHANGED: "none left any work",
}


class CandidatesQueued(Payload):
    EVENT = "candidates_queued"

    count: int


class CandidateChosen(Payload):
    EVENT = "candidate_chosen"

    item_id: str
    candidate: int
    provider: str
    reason: str


class _Answer(Record):
    choice: int
    reason: str = ""


class _Choice(NamedTuple):
    winner: Candidate
    reason: str


_JUDGE = Question("choose", load_prompt(__file__, "judge.md"), _Answer, Tier.DEEP)


def begin(step: StepContext, request: ExecutionRequested, started: Payload) -> Outcome:
    count, conditions = len(request.best_of), Conditions.of(step.store)
    queue = partial(candidates.queue, task_id=step.item.id, request=request, conditions=conditions)
    news = [started, CandidatesQueued(count=count)]
    return Outcome(f"queued {counted(count, 'candidate')}", news, changes=[queue])


class ChooseCandidate(Observer[CandidatesQueued]):
    """No dry run gets this far."""

    name = "Choose Candidate"
    needs_item = True

    async def run(self, payload: CandidatesQueued, step: StepContext) -> Outcome | Wait:
        task = step.item
        if not await step.read(partial(candidates.are_done, task=task)):
            aside = partial(lifecycle.change, item_id=task.id, transition=transitions.step_aside)
            return Wait(f"waiting for its {counted(payload.count, 'candidate')}", changes=[aside])
        request = await step.read(partial(request_of, item=task))
        assert isinstance(request, ExecutionRequested), "no other request has candidates"
        found = await step.read(partial(candidates.in_the_running, task=task))
        if not found:
            tried = await step.read(partial(items.candidates_for, task_id=task.id))
            why = "; ".join(dict.fromkeys(one_line(it.reason, 180) for it in tried))
            return report_unfinished(step, f"no candidate finished: {why}")
        winner, reason = await _choose(await Workspace.of(step), request, found)
        crash_point("candidate: chosen")
        space = await choose_base(step, request)  # Trunk may have moved since the task began.
        policy = space.policy.but(repairs=max(0, space.policy.repairs - winner.run.repairs_used))
        space = space.but(policy=policy, provider=winner.run.provider, continues=winner.work)
        chosen = CandidateChosen(
            item_id=winner.item.id, candidate=winner.number, provider=space.provider, reason=reason
        )
        return Outcome(
            f"candidate {winner.number}, by {space.provider}: {reason}",
            [chosen, WorkTakenUp(base_ref=winner.work, account=winner.account)],
            changes=[space.saved, partial(_record, task_id=task.id, chosen=chosen)],
        )


async def _choose(space: Workspace, request: ExecutionRequested, found: list[Candidate]) -> _Choice:
    """The judge is paid only if there is something to judge."""
    level, repository = candidates.leaders(found), space.repository
    first = level[0]
    if len(level) == 1 or first.standing is not Standing.GREEN:
        return _Choice(first, _BY_ITS_GATES[first.standing])
    by_tree: dict[str, Candidate] = {}
    for each in level:
        by_tree.setdefault(await repository.tree_of(str(each.run.commit)), each)
    if len(by_tree) == 1:
        return _Choice(first, "all that passed their gates made the same change")
    entries = [(it, await _diff(space, it, len(by_tree))) for it in by_tree.values()]
    try:
        return await _judged(space, request, entries)
    except StoreError:
        raise
    except FoundryError as error:  # The work is paid for, and is yet to be reviewed.
        smallest, _ = min(entries, key=lambda entry: entry[1].whole.stat().st_size)
        return _Choice(smallest, one_line(f"it is the smallest that passed, and {error}", 400))


async def _diff(space: Workspace, candidate: Candidate, among: int) -> Excerpt:
    run, path = candidate.run, space.step.folder / f"candidate-{candidate.number}.diff"
    path.parent.mkdir(parents=True, exist_ok=True)
    return await excerpt(space.repository, run.base, str(run.commit), path, DIFF_IN_PROMPT // among)


async def _judged(
    space: Workspace, request: ExecutionRequested, entries: list[tuple[Candidate, Excerpt]]
) -> _Choice:
    """It is not told which provider made which, since it may be one of them."""
    step = space.step
    told = await step.read(partial(messages.binding, item_id=step.item.id))
    answer = await _JUDGE.ask(
        Site.without_repository(step),
        request.judge or space.provider,
        project=space.project.name,
        request=request,
        told=[*request.guidance, *map(in_words, told)],
        entries=[(candidate, diff.text) for candidate, diff in entries],
        fence=fence(step.key),
    )
    for candidate, _ in entries:
        if candidate.number == answer.choice:
            return _Choice(candidate, one_line(answer.reason, 400) or "the judge preferred it")
    raise FoundryError(f"the judge chose {answer.choice}, which it was not offered")


def _record(tx: Tx, task_id: str, chosen: CandidateChosen) -> None:
    telling.count_as_heard(tx, task_id, by=chosen.item_id)
    lifecycle.change(tx, task_id, lambda it: it.but(chosen=chosen.item_id))
    for item in items.candidates_for(tx, task_id):
        if item.id == chosen.item_id:
            items.save(tx, item.but(reason=f"chosen: {chosen.reason}"))
        elif item.state is items.State.CANCELLED:
            was_fit = item.outcome.land_blocked == items.LandBlocked.AWAITING_OWNER
            beaten = f", but candidate {chosen.candidate} was preferred" * was_fit
            items.save(tx, item.but(reason=f"not chosen: {item.reason}{beaten}"))
