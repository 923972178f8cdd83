from engine.formations.formation import Formation
from engine.formations.shared.execution import ExecutePlan
from engine.formations.shared.gates import ResolveGates, RunPreflightGates, RunVerifyGates
from engine.formations.shared.salvage import SalvageWork
from engine.formations.shared.worktrees import PrepareWorktree

SHARED = Formation(
    [
        ResolveGates(),
        RunPreflightGates(),
        PrepareWorktree(),
        ExecutePlan(),
        RunVerifyGates(),
        SalvageWork(),
    ]
)
