"""Everything that the engine keeps asking forges."""

from collections.abc import Sequence

from engine.change.following.poll import FollowPullRequests
from engine.formations.issues.poll import LabelledIssues
from engine.formations.reviews.poll import NewPullRequests
from engine.formations.triggers.poll import ForgeNews
from engine.work.polls import Poll

POLLS: Sequence[Poll] = (
    FollowPullRequests(),
    LabelledIssues(),
    NewPullRequests(),
    ForgeNews(),
)
