"""An inquiry is a chain beside its item's own, so it needs no slot and waits for nothing.

Its agent works in a clone that is thrown away, and so could not change the work even if it wrote.
"""

from dataclasses import replace
from functools import partial

from engine.agents.answers import NoAnswer
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import AgentHeld, AgentStage, Site, run_agent
from engine.change.gate_report import report_on
from engine.change.stages.review import DIFF_IN_PROMPT, authors_account
from engine.change.workspace import repository_of
from engine.change.worktree import unpreserved
from engine.change.worktree.hand_edits import OwnersWorktree
from engine.change.worktree.pool import worktree_of
from engine.change.worktree.replay import find_preserved
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.formations.tasks.continuation import as_directed
from engine.gateways.agents import Access
from engine.gateways.git import Repository, Worktree
from engine.gateways.git.excerpt import excerpt
from stores.database import Tx
from stores.errors import FoundryError
from stores.settings.agents import Effort, Tier
from stores.settings.registry import Project
from stores.text import shorten, storable
from stores.work import inquiries, items, runs
from stores.work.inquiries import InquiryAnswered, InquiryMade
from stores.work.items import State, WorkItem
from stores.work.runs import Run

ANSWER = AgentStage(inquiries.STAGE, Access.READ_ONLY, Tier.BALANCED, Effort.MEDIUM)
_PROMPT = load_prompt(__file__, "answer.md")
_LONGEST_ANSWER = 32_000
_MOST_EARLIER = 6


class AnswerInquiry(Observer[InquiryMade]):
    name = "Answer Inquiry"
    needs_item = True

    async def run(self, payload: InquiryMade, step: StepContext) -> Outcome:
        await step.pass_point_of_no_return()  # Stopping the work does not take back the question.
        item, copy = step.item, step.folder / "copy" / step.item.id
        run = await step.read(partial(runs.find, item_id=item.id))
        project = run.project if run else step.store.registry.current().get(item.project)

        async def prepare() -> str:
            found = repository_of(step.store, run) if run else Repository.of(step.home, project)
            repository = await found
            base, commit = await _change(step, repository, project, run)
            await Worktree.clone(repository, commit, copy)
            diff = await excerpt(repository, base, commit, step.folder / "diff", DIFF_IN_PROMPT)
            return _PROMPT.render(
                item=item,
                asked=await step.read(partial(as_directed, item=item)),
                base=base,
                commit=commit,
                diff=diff,
                repairs=run.repairs if run else (),
                gates=run.gates if run else (),
                report_on=report_on,
                said=await step.read(partial(_said, item=item)),
                question=payload.question,
                fence=fence(step.key),
            )

        prompt = await step.journal.once("prompt", str, prepare)
        stage = replace(ANSWER, timeout=project.timeout)
        try:
            result = await run_agent(Site(step, copy, project), payload.provider, stage, prompt)
        except AgentHeld as held:  # Uncaught, it would park the item.
            raise NoAnswer(held.held.reason) from None
        if failure := result.breakdown:
            raise NoAnswer(f"{payload.provider} failed ({failure.kind}): {failure.message}")
        if not (answer := shorten(storable(result.text.strip()), _LONGEST_ANSWER)):
            raise NoAnswer(f"{payload.provider} said nothing")
        return Outcome("answered", [InquiryAnswered(answer=answer)], output=answer)


async def _change(
    step: StepContext, repository: Repository, project: Project, run: Run | None
) -> tuple[str, str]:
    """The commit before the work, and one that holds it as it stands."""
    item, outcome = step.item, step.item.outcome
    if item.state is State.LANDED and (landed := outcome.landed_commit):
        is_anothers = outcome.superseded and not outcome.landed_by
        if is_anothers and run and run.commit and await repository.resolve(run.commit):
            return run.base, run.commit
        if before := await repository.resolve(f"{outcome.landings[0]}^"):
            return before, landed
    if ref := outcome.preservation_ref:
        owners = await OwnersWorktree.find(step.store, item)
        tip = await owners.snapshot() if owners else None
        if not (tip := tip or await find_preserved(repository, ref, fetch=True)):
            raise FoundryError(f"The work of {item.id} was on {ref}, which is gone.")
        trunk = f"refs/heads/{project.branch}"
        return run.base if run else await repository.merge_base(trunk, tip) or tip, tip
    if run is None:
        raise FoundryError(f"{item.id} has no work to read yet.")
    if run.start and item.has_open_worktree:
        located = run.but(worktree=worktree_of(run), title=item.objective)
        run = await unpreserved.work_of(repository, located)
    return run.base, run.commit or run.base


def _said(tx: Tx, item: WorkItem) -> dict[str, str]:
    """Of its whole piece, since the item that landed work need not be the one that made it."""
    piece = items.in_piece(tx, item.id)
    ran = filter(None, (runs.find(tx, each.id) for each in piece))
    asked = [it for each in piece for it in inquiries.of_item(tx, each.id) if it.answer]
    said = {
        "What its author said": [authors_account(tx, each.id) for each in piece],
        "What its reviewer said": [run.review or "" for run in ran],
        "Earlier questions": [each.in_words for each in asked[-_MOST_EARLIER:]],
    }
    return {heading: "\n\n".join(filter(None, texts)) for heading, texts in said.items()}


INQUIRIES = Formation(blocks=[AnswerInquiry()], span_openers=[InquiryMade])
