"""Every formation's hook into the queue, in the order that they are called.

They are listed apart from `catalog` because controls apply them with no engine, and a quick
command cannot wait to import every block.
"""

from engine.formations.issues.hook import IssueHook
from engine.formations.missions.campaigns.hook import CampaignHook
from engine.formations.missions.initiatives.wakes import InitiativeHook
from engine.formations.tasks.best_of.hook import BestOfHook
from engine.formations.tasks.hook import RedTrunkHook
from engine.formations.triggers.hook import TriggerHook
from engine.formations.workflows.hook import WaitHook
from engine.work.hooks import WorkHooks

WORK_HOOKS: WorkHooks = (
    CampaignHook(),
    InitiativeHook(),
    RedTrunkHook(),
    IssueHook(),
    BestOfHook(),
    WaitHook(),
    TriggerHook(),
)
