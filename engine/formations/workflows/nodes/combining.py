"""Bringing the edits of branches into the run: merging them, after choosing one if asked to.

The merging is done beside the run's worktree, which so never holds a conflict or half a merge.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from engine.agents.prompt import load_prompt
from engine.agents.runs import run_agent
from engine.change.stages.execute import EXECUTION, agent_fault, execution_prompt
from engine.change.stages.review import DIFF_IN_PROMPT
from engine.change.worktree import conflicts
from engine.formations.workflows import walk
from engine.formations.workflows.keeping import keep, save_and_keep
from engine.formations.workflows.language.definition import FanOut
from engine.formations.workflows.language.templates import as_text, evaluate
from engine.formations.workflows.nodes import own_worktrees
from engine.formations.workflows.nodes.branch import store_branch
from engine.formations.workflows.nodes.choosing import ask_to_choose
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, OutOfBudget, Visit
from engine.gateways.crash_points import crash_point
from engine.gateways.git import Conflict
from engine.gateways.git.excerpt import excerpt
from stores.record import Record
from stores.text import keep_end, one_line
from stores.work import workflow_runs
from stores.work.runs import OpenConflict
from stores.work.workflow_runs import BranchRecord, BranchWork

_RESOLVE = load_prompt(__file__, "resolve.md")
_MOST_OUTPUT = 4000


async def choose(visit: Visit, node: FanOut, among: Mapping[int, BranchRecord]) -> tuple[int, str]:
    """The index of one, and why. The first wins a tie."""
    if len(among) == 1:
        return min(among), "the only one that is ok"
    if node.score:
        scores = {n: _score(visit, node.score, n, branch) for n, branch in among.items()}
        best = max(scores, key=scores.__getitem__)
        return best, f"it scores {scores[best]:g}"
    if not node.prompt:
        return min(among), "the first that is ok"
    await _require_funds(visit, "choice")
    names = {f"{it.node}-{n + 1}" if node.each else it.node: n for n, it in among.items()}
    shown = {name: await _shown(visit, n, among[n], len(among)) for name, n in names.items()}
    name, reason = await ask_to_choose(replace(visit, label="-choice"), node, shown, quoted=True)
    return names[name], reason


def _score(visit: Visit, expression: str, index: int, branch: BranchRecord) -> float:
    own = branch.progress.outputs if branch.progress else {branch.node: branch.output}
    names = {"result": branch.output, "item": branch.item, "index": index}
    score = evaluate(expression, visit.scope | names | {"outputs": visit.scope["outputs"] | own})
    if not isinstance(score, int | float):
        raise NodeFailed(f"`score` should give a number, not {one_line(as_text(score), 60)!r}")
    return score


async def _shown(visit: Visit, index: int, branch: BranchRecord, count: int) -> str:
    said = keep_end(as_text(branch.output), _MOST_OUTPUT)
    if (work := branch.work) is None:
        return said
    path, room = visit.step.folder / f"branch{index}.diff", DIFF_IN_PROMPT // count
    diff = await excerpt(visit.space.repository, work.start, work.commit, path, room)
    return f"{said}\n\n{diff.text or 'It changed nothing.'}"


async def merged(visit: Visit, kept: Mapping[int, BranchRecord], joined: NodeResult) -> NodeResult:
    """In their order. The run's worktree is left holding the result."""
    so_far, asked, accounts = visit.space.commit, dict[str, str](), []
    for index, branch in kept.items():
        if (work := branch.work) is None:
            continue
        if so_far not in work.merged:
            work = work.but(merged={so_far: await _merge(visit, index, work, so_far)})
            crash_point("branch: merged")
            await store_branch(visit.space, index, branch.but(work=work))
            resolved_in = own_worktrees.beside(visit.space, _label(index), work)
            if resolved_in.run.worktree.exists():
                await own_worktrees.close(resolved_in)
        so_far = work.merged[so_far]
        asked |= {f"{path}, branch {index + 1}": said for path, said in work.asked.items()}
        accounts.append(work.account)
    await visit.space.restore(so_far)
    account = keep_end("\n\n".join(filter(None, accounts)), _MOST_OUTPUT)
    return replace(joined, asked_of_branches=asked, account=account)


def _label(index: int) -> str:
    return f"merge{index}"


class _Applied(Record):
    commit: str
    conflict: OpenConflict | None = None


async def _merge(visit: Visit, index: int, work: BranchWork, onto: str) -> str:
    space, label = visit.space, _label(index)
    if work.start == onto:
        return work.commit
    here = BranchWork(base=space.run.base, start=onto, commit=onto)
    applied = await space.step.journal.once(label, _Applied, partial(_apply, visit, work, here))
    if applied.conflict is None:
        return applied.commit
    await _require_funds(visit, label)
    # The markers go in after the setup command, which a conflicted manifest would break.
    own = await own_worktrees.opened(space, label, here)
    await own.step.journal.once("markers", type(None), partial(own.restore, applied.commit))
    own = own.but(start=applied.commit, commit=applied.commit)
    objective = _RESOLVE.render(
        conflict=applied.conflict, asked=work.asked, goal=space.step.item.objective
    )
    prompt = await execution_prompt(own, objective, None)
    stage = replace(EXECUTION, node=visit.path)
    result = await run_agent(own.site, own.provider, stage, prompt, f"-{label}")
    own = await save_and_keep(own)
    await own_worktrees.require_harmless(own)
    if fault := agent_fault(own.provider, result, changed=True):
        raise NodeFailed(fault)
    if left := await conflicts.unresolved(space.repository, applied.conflict, own.commit):
        paths = one_line(", ".join(left), 300)
        raise NodeFailed(f"branch {index + 1} still conflicts with the work before it, in {paths}")
    return own.commit


async def _apply(visit: Visit, work: BranchWork, here: BranchWork) -> _Applied:
    repository, onto, title = visit.space.repository, here.commit, visit.step.item.objective
    tree = await repository.tree_of(work.commit)
    if tree == await repository.tree_of(work.start):
        return _Applied(commit=onto)
    change = await repository.record_commit(tree, work.start, title)
    own, met = own_worktrees.beside(visit.space, "merging", here), None
    await own.worktree.create(onto, None)
    try:
        tree = await own.worktree.apply(change)
    except Conflict as conflict:
        met = await conflicts.describe(
            repository, conflict, work=change, base=work.start, onto=onto, blocked=""
        )
        if met is None:
            raise
        tree = await repository.tree_of(met.marked)
    await own.worktree.remove()
    own = own.but(commit=await repository.record_commit(tree, here.base, title))
    await keep(own)
    return _Applied(commit=own.commit, conflict=met)


async def _require_funds(visit: Visit, purpose: str) -> None:
    async def reached_cap() -> str:
        run = await visit.step.read(partial(workflow_runs.priced, run=visit.run))
        return walk.stops_an_agent(run) or ""

    if cap := await visit.step.journal.once(f"cap-{purpose}", str, reached_cap):
        raise OutOfBudget(cap)
