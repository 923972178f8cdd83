"""The pipeline's blocks. A formation attaches `ChooseBase` and `CheckCharter` to its request."""

from typing import Any

from engine.change.ending import ConcludeChange
from engine.change.routing import RouteResult
from engine.change.stages.execute import ExecutePlan, RepairChange
from engine.change.stages.gates import ResolveGates, RunPreflightGates, RunVerifyGates
from engine.change.stages.land import ActOnVerdict, LandChange
from engine.change.stages.prepare import PrepareWorktree
from engine.change.stages.pull_request import AwaitPullRequest, TakeUpPullRequest
from engine.change.stages.review import ReviewChange
from engine.change.stages.salvage import SalvageWork
from engine.core import Block

STAGES: tuple[Block[Any], ...] = (
    ResolveGates(),
    RunPreflightGates(),
    PrepareWorktree(),
    ExecutePlan(),
    RunVerifyGates(),
    ReviewChange(),
    RouteResult(),
    RepairChange(),
    ActOnVerdict(),
    LandChange(),
    ConcludeChange(),
    AwaitPullRequest(),
    TakeUpPullRequest(),
    SalvageWork(),
)
