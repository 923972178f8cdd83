"""`fan_out` nodes. The branches share their node's step, and its worktree unless they edit."""

import asyncio
from dataclasses import replace
from typing import Any

from engine.core import Waiting
from engine.formations.workflows import walk
from engine.formations.workflows.language import branches
from engine.formations.workflows.language.definition import FanOut
from engine.formations.workflows.language.templates import as_text, evaluate, fill
from engine.formations.workflows.nodes import combining
from engine.formations.workflows.nodes.branch import Branch
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit
from engine.formations.workflows.nodes.wait import StillWaiting
from stores import times
from stores.record import Json
from stores.text import one_line
from stores.work.workflow_runs import BranchRecord

MOST_BRANCHES = 100


async def run_fan_out(visit: Visit, node: FanOut) -> NodeResult:
    wanted, slots = _branches(visit, node), asyncio.Semaphore(node.max_parallel)
    apart = branches.apart(walk.current(visit.run), node)

    async def run(index: int, branch: BranchRecord) -> BranchRecord:
        known = visit.run.frame.branches.get(index)
        if known and (known.node, known.item) == (branch.node, branch.item):
            branch = known
        if branch.has_ended:
            return branch
        async with slots:
            return await Branch(visit, index, branch).run(apart=branch.node in apart)

    found = await asyncio.gather(*map(run, range(len(wanted)), wanted), return_exceptions=True)
    if troubles := [each for each in found if isinstance(each, BaseException)]:
        raise min(troubles, key=_urgency)
    ended = [each for each in found if isinstance(each, BranchRecord)]
    result, kept = _joined(node, ended), {n: it for n, it in enumerate(ended) if it.ok}
    if node.combine == "choose":
        result, kept = await _chosen(visit, node, result, kept)
    return await combining.merged(visit, kept, result) if apart else result


def _urgency(trouble: BaseException) -> tuple[object, ...]:
    """A fault, then a provider or a cap, then the wait that ends first."""
    until = trouble.wait.until if isinstance(trouble, Waiting) else None
    return (
        isinstance(trouble, Waiting),
        isinstance(trouble, StillWaiting),
        until or times.END_OF_TIME,
    )


async def _chosen(
    visit: Visit, node: FanOut, joined: NodeResult, candidates: dict[int, BranchRecord]
) -> tuple[NodeResult, dict[int, BranchRecord]]:
    if not candidates:
        return replace(
            joined, output=joined.output | {"ok": False, "chosen": None, "reason": ""}
        ), {}
    index, reason = await combining.choose(visit, node, candidates)
    name = _name_of(node, candidates[index])
    output = joined.output | {"ok": True, "chosen": name, "reason": reason}
    summary = f"{joined.summary}; chose {one_line(as_text(name), 60)}: {reason}"
    return replace(joined, output=output, summary=summary), {index: candidates[index]}


def _branches(visit: Visit, node: FanOut) -> list[BranchRecord]:
    if node.each is None:
        return [BranchRecord(node=name) for name in node.branches]
    return [BranchRecord(node=node.each, item=item) for item in items_of(node, visit.scope)]


def items_of(node: FanOut, scope: Json) -> list[Any]:
    listed = (evaluate if isinstance(node.over, str) else fill)(node.over, scope)
    if not isinstance(listed, list):
        raise NodeFailed(f"`over` should give a list, not {one_line(as_text(listed), 60)!r}")
    if len(listed) > MOST_BRANCHES:
        raise NodeFailed(f"`over` gives {len(listed)} items, and the most is {MOST_BRANCHES}")
    return listed


def _name_of(node: FanOut, branch: BranchRecord) -> Any:
    return branch.item if node.each else branch.node


def _joined(node: FanOut, ended: list[BranchRecord]) -> NodeResult:
    errors = [
        f"{one_line(as_text(_name_of(node, it)), 60)}: {it.error}" for it in ended if it.error
    ]
    if errors and node.join == "wait_all":
        raise NodeFailed("; ".join(errors))
    failed = [_name_of(node, it) for it in ended if not it.ok]
    output = {
        "ok": not failed or (node.join == "best_effort" and len(failed) < len(ended)),
        "results": [branch.output for branch in ended if branch.output],
        "failed": failed,
    }
    return NodeResult(output, f"{len(ended) - len(failed)} of {len(ended)} ok", "\n".join(errors))
