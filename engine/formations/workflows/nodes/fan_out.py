"""`fan_out` nodes.

The branches share their node's step and worktree. Each is recorded the moment it ends, so that no
kill, stop, wait for a provider or resume runs it again.
"""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any

from engine.core import Waiting
from engine.formations.workflows import walk
from engine.formations.workflows.language.definition import FanOut
from engine.formations.workflows.language.templates import as_text, evaluate, fill
from engine.formations.workflows.nodes.single import perform
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit
from engine.formations.workflows.payloads import NodeCompleted
from engine.gateways.crash_points import crash_scope
from stores.database import Tx
from stores.errors import FoundryError, StoreError
from stores.events import Payload
from stores.text import one_line
from stores.work import workflow_runs
from stores.work.workflow_runs import BranchRecord

MOST_BRANCHES = 100


class OutOfBudget(FoundryError):
    pass


async def run_fan_out(visit: Visit, node: FanOut) -> NodeResult:
    wanted, slots = _branches(visit, node), asyncio.Semaphore(node.max_parallel)

    async def run(index: int, branch: BranchRecord) -> BranchRecord:
        known = visit.run.frame.branches.get(index)
        if known and (known.node, known.item) == (branch.node, branch.item):
            return known
        async with slots:
            with crash_scope(branch.node):
                return await _run_branch(visit, index, branch)

    ended = await asyncio.gather(*map(run, range(len(wanted)), wanted), return_exceptions=True)
    troubles = [each for each in ended if isinstance(each, BaseException)]
    if troubles:
        raise min(troubles, key=lambda trouble: isinstance(trouble, Waiting))
    return _joined(node, [each for each in ended if isinstance(each, BranchRecord)])


def _branches(visit: Visit, node: FanOut) -> list[BranchRecord]:
    if node.each is None:
        return [BranchRecord(node=name) for name in node.branches]
    listed = (evaluate if isinstance(node.over, str) else fill)(node.over, visit.scope)
    if not isinstance(listed, list):
        raise NodeFailed(f"`over` should give a list, not {one_line(as_text(listed), 60)!r}")
    if len(listed) > MOST_BRANCHES:
        raise NodeFailed(f"`over` gives {len(listed)} items, and the most is {MOST_BRANCHES}")
    return [BranchRecord(node=node.each, item=item) for item in listed]


async def _run_branch(parent: Visit, index: int, branch: BranchRecord) -> BranchRecord:
    step, workflow = parent.step, walk.current(parent.run)
    node = workflow.nodes[branch.node]

    async def reached_cap() -> str:
        run = await step.read(partial(workflow_runs.priced, run=parent.run))
        return walk.exhausted(run, workflow, node) or ""

    # Remembered, so that a restart adopts a branch even if the cap has been reached since.
    if cap := await step.journal.once(f"cap-{index}", str, reached_cap):
        raise OutOfBudget(cap)
    visit = replace(
        parent,
        name=branch.node,
        scope=parent.scope | {"item": branch.item, "index": index},
        edits=workflow.worktree and node.will_edit(as_branch=True),
        label=f"-branch{index}",
    )
    try:
        result = await perform(visit, node)
        branch = branch.but(output=result.output)
    except StoreError:
        raise
    except FoundryError as error:
        result = NodeResult(dict.fromkeys(node.gives) | {"ok": False}, str(error))
        branch = branch.but(error=str(error))
    await step.observe(partial(_record, visit=visit, index=index, branch=branch, result=result))
    return branch


def _record(
    tx: Tx, visit: Visit, index: int, branch: BranchRecord, result: NodeResult
) -> list[Payload]:
    ok, run = bool(result.output["ok"]), workflow_runs.get(tx, visit.run.item_id)
    run = walk.noted(result.applied_to(run, visit), visit.name, ok, result.summary)
    outputs = run.frame.outputs | {visit.name: result.output}
    workflow_runs.save(tx, run.here(outputs=outputs, branches=run.frame.branches | {index: branch}))
    for change in result.changes:
        change(tx)
    return [NodeCompleted(node=visit.path, success=ok, summary=one_line(result.summary))]


def _joined(node: FanOut, ended: list[BranchRecord]) -> NodeResult:
    def name_of(branch: BranchRecord) -> Any:
        return branch.item if node.each else branch.node

    errors = [f"{one_line(as_text(name_of(it)), 60)}: {it.error}" for it in ended if it.error]
    if errors and node.join == "wait_all":
        raise NodeFailed("; ".join(errors))
    failed = [name_of(it) for it in ended if not (it.output and it.output["ok"])]
    output = {
        "ok": not failed or (node.join == "best_effort" and len(failed) < len(ended)),
        "results": [branch.output for branch in ended if branch.output],
        "failed": failed,
    }
    return NodeResult(output, f"{len(ended) - len(failed)} of {len(ended)} ok", "\n".join(errors))
