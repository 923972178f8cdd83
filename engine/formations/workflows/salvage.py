"""Keeping the edits of branches that were at work in their own worktrees when a run was stopped."""

from functools import partial

from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.core.payloads import WorkInterrupted
from engine.formations.formation import Formation
from engine.formations.workflows import walk
from engine.formations.workflows.keeping import save_and_keep
from engine.formations.workflows.nodes import own_worktrees
from engine.formations.workflows.nodes.branch import label_of, store_branch
from engine.formations.workflows.stepping import RunNode
from stores.errors import FoundryError, StoreError
from stores.work import workflow_runs


class SalvageBranches(Observer[WorkInterrupted]):
    name = "Salvage Branches"
    needs_item = True

    def accepts(self, payload: WorkInterrupted) -> bool:
        return payload.block == RunNode.name

    async def run(self, payload: WorkInterrupted, step: StepContext) -> Outcome:
        """It never raises over the work, because that would drop the salvage of the run's own."""
        run, said = await step.read(partial(workflow_runs.get, item_id=step.item.id)), []
        for index, branch in run.frame.branches.items():
            if branch.has_ended or (work := branch.work) is None or work.provided is None:
                continue
            node = walk.current(run).nodes[branch.progress.at if branch.progress else branch.node]
            if node.LITTERS or not node.will_edit(as_branch=True):
                continue
            try:
                space = await Workspace.of(step)
                own = own_worktrees.beside(space, label_of(index), work)
                if own.run.worktree.exists():
                    own = await save_and_keep(own.but(provided=work.provided))
                    await store_branch(space, index, branch.but(work=work.but(commit=own.commit)))
                    said.append(f"kept the work of branch {index + 1}")
            except StoreError:
                raise
            except (FoundryError, OSError) as error:
                said.append(f"branch {index + 1} is as its last node left it: {error}")
        return Outcome("; ".join(said) or "no branch was editing")


BRANCH_SALVAGE = Formation(blocks=[SalvageBranches()])
