"""Running one branch of a fan-out, node by node.

It is recorded after each node, so that no kill, stop, wait or resume runs one again.
"""

from dataclasses import dataclass, replace
from functools import partial

from engine.change.workspace import Workspace
from engine.core import Waiting
from engine.formations.workflows import walk
from engine.formations.workflows.keeping import save_and_keep
from engine.formations.workflows.language import branches
from engine.formations.workflows.language.definition import DONE, Node
from engine.formations.workflows.nodes import own_worktrees
from engine.formations.workflows.nodes.performing import perform
from engine.formations.workflows.nodes.visit import NodeResult, OutOfBudget, Visit
from engine.formations.workflows.nodes.wait import forget_wait
from engine.formations.workflows.payloads import NodeCompleted
from engine.gateways.crash_points import crash_point, crash_scope
from stores.database import Tx
from stores.errors import FoundryError, StoreError
from stores.events import Payload
from stores.text import one_line
from stores.work import workflow_runs
from stores.work.workflow_runs import BranchProgress, BranchRecord, BranchWork, WorkflowRun


def label_of(index: int) -> str:
    return f"branch{index}"


@dataclass
class Branch:
    parent: Visit
    index: int
    record: BranchRecord
    _own: Workspace | None = None

    async def run(self, *, apart: bool) -> BranchRecord:
        parent, head = self.parent, self.record.node
        if branches.is_long(walk.current(parent.run), head) and not self.record.progress:
            self.record = self.record.but(progress=BranchProgress(at=head))
        if apart and not self.record.work:
            so_far = parent.space.commit
            work = BranchWork(base=parent.space.run.base, start=so_far, commit=so_far)
            self.record = self.record.but(work=work)
        if progress := self.record.progress:
            if progress.finished:  # No edge could be chosen, and the run has been resumed.
                self._move_on(self._view())
            await self._store()
        try:
            while not self.record.has_ended:
                await self._next_node()
        except (Waiting, OutOfBudget):
            if self._own:  # It is opened afresh when the branch goes on.
                await self._save(provided=None)
                await self._store()
                await own_worktrees.close(self._own)
            raise
        if self._own:
            await own_worktrees.close(self._own)
        return self.record

    def _view(self) -> WorkflowRun:
        """The run as if this branch were all of it. Its loops are not priced, as it shares caps."""
        run, progress = self.parent.run, self.record.progress
        run = run.here(of_branch={"item": self.record.item, "index": self.index})
        if progress is None:
            return run
        frame, mine = run.frame, branches.body(walk.current(run), self.record.node)
        inherited = {name: it for name, it in frame.outputs.items() if name not in mine}
        seen = {it: frame.nodes[it].but(visits=int(it in progress.outputs)) for it in mine}
        return run.here(
            **{key: getattr(progress, key) for key in ("at", "finished", "came_from", "taken")},
            outputs=inherited | progress.outputs,
            nodes=frame.nodes | seen,
            entered={},
        )

    async def _next_node(self) -> None:
        parent, progress, view = self.parent, self.record.progress, self._view()
        name, workflow = progress.at if progress else self.record.node, walk.current(view)
        node = workflow.nodes[name]
        turn = f"{self.index}-{progress.steps}" if progress else str(self.index)

        async def reached_cap() -> str:
            run = await parent.step.read(partial(workflow_runs.priced, run=parent.run))
            return walk.exhausted(run, workflow, node) or ""

        # Remembered, so that a restart adopts a branch even if the cap has been reached since.
        if cap := await parent.step.journal.once(f"cap-{turn}", str, reached_cap):
            raise OutOfBudget(cap)
        visit = replace(
            parent,
            run=view,
            name=name,
            scope=walk.scope(view, parent.step.item.project),
            edits=workflow.worktree and node.will_edit(as_branch=True),
            label=f"-branch{turn}",
            branch=self.index,
        )
        with crash_scope(name):
            try:
                result = await self._perform(visit, node)
            except StoreError:
                raise
            except FoundryError as error:
                result = NodeResult(dict.fromkeys(node.gives) | {"ok": False}, str(error))
                self.record = self.record.but(error=f"{name}: {error}" if progress else str(error))
            else:
                self._finish(visit, result)
            crash_point("branch: node ended")
            await parent.step.observe(partial(self._record_node, visit=visit, result=result))

    async def _perform(self, visit: Visit, node: Node) -> NodeResult:
        if self.record.work is None:
            return await perform(visit, node)
        if self._own is None:
            work = self.record.work
            self._own = await own_worktrees.opened(self.parent.space, label_of(self.index), work)
            self.record = self.record.but(work=work.but(provided=self._own.run.provided))
            await self._store()  # From here, a stop saves what is in that worktree.
        own = self._own
        steps = self.record.progress.steps if self.record.progress else 0
        try:
            result = await perform(
                replace(visit, space=replace(own, step=own.step.within(str(steps)))), node
            )
        except StoreError:
            raise
        except FoundryError:
            if (
                visit.edits and not node.LITTERS
            ):  # A resume carries on from what it left, as on the main line.
                await self._save()
            raise
        if visit.edits:
            await own_worktrees.require_harmless(await self._save())
        await own.restore(self._own.commit)
        return result

    async def _save(self, **more: object) -> Workspace:
        assert self._own is not None
        assert self.record.work is not None
        self._own = await save_and_keep(self._own)
        self.record = self.record.but(work=self.record.work.but(commit=self._own.commit, **more))
        return self._own

    def _finish(self, visit: Visit, result: NodeResult) -> None:
        if work := self.record.work:
            told = result.applied_to(visit.run.but(asked=work.asked, account=work.account), visit)
            self.record = self.record.but(work=work.but(asked=told.asked, account=told.account))
        if (progress := self.record.progress) is None:
            self.record = self.record.but(output=result.output)
            return
        outputs = progress.outputs | {visit.name: result.output}
        self.record = self.record.but(
            progress=progress.but(outputs=outputs, steps=progress.steps + 1)
        )
        self._move_on(walk.finish(visit.run, result.output, result.summary))

    def _move_on(self, view: WorkflowRun) -> None:
        progress = self.record.progress
        assert progress is not None
        view = walk.follow_edges(view, self.parent.step.item.project)
        frame, halt = view.frame, view.halt
        moved = progress.but(
            at=frame.at, finished=frame.finished, came_from=frame.came_from, taken=frame.taken
        )
        self.record = self.record.but(progress=moved)
        if halt and halt.kind == "done":
            output = {"ok": halt.reason == DONE, "outputs": progress.outputs}
            self.record = self.record.but(output=output)
        elif halt:
            self.record = self.record.but(error=halt.reason)

    async def _store(self) -> None:
        await store_branch(self.parent.space, self.index, self.record)

    def _record_node(self, tx: Tx, visit: Visit, result: NodeResult) -> list[Payload]:
        ok, run = bool(result.output["ok"]), workflow_runs.get(tx, visit.run.item_id)
        run = run if self.record.work else result.applied_to(run, visit)
        run = walk.noted(forget_wait(run, visit), visit.name, ok, result.summary)
        run = run.here(outputs=run.frame.outputs | {visit.name: result.output})
        workflow_runs.save(tx, _with_branch(run, self.index, self.record))
        for change in result.changes:
            change(tx)
        summary = one_line(result.summary)
        return [NodeCompleted(node=visit.path, success=ok, summary=summary, branch=self.index)]


async def store_branch(space: Workspace, index: int, record: BranchRecord) -> None:
    def store(tx: Tx) -> list[Payload]:
        run = workflow_runs.get(tx, space.run.item_id)
        workflow_runs.save(tx, _with_branch(run, index, record))
        return []

    await space.step.observe(store)


def _with_branch(run: WorkflowRun, index: int, record: BranchRecord) -> WorkflowRun:
    return run.here(branches=run.frame.branches | {index: record})
