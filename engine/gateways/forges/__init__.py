"""Issues, pull requests, reviews and checks, whichever forge hosts the repository."""

from engine.gateways.forges.choosing import forge_for, forge_of
from engine.gateways.forges.errors import ForgeError, ForgeRefused, ForgeUnavailable, NotSetUp
from engine.gateways.forges.forge import REVIEW_STATUS, Forge, Writers
from engine.gateways.forges.posts import LinePost, Post, marker_in, postable, postable_title
from engine.gateways.forges.records import (
    CheckState,
    Comment,
    CommitCheck,
    Issue,
    IssueHistory,
    Labelling,
    LineComment,
    MergeMethod,
    PipelineRun,
    PullRequestDetail,
    PullRequestStatus,
    Review,
)

__all__ = [
    "REVIEW_STATUS",
    "CheckState",
    "Comment",
    "CommitCheck",
    "Forge",
    "ForgeError",
    "ForgeRefused",
    "ForgeUnavailable",
    "Issue",
    "IssueHistory",
    "Labelling",
    "LineComment",
    "LinePost",
    "MergeMethod",
    "NotSetUp",
    "PipelineRun",
    "Post",
    "PullRequestDetail",
    "PullRequestStatus",
    "Review",
    "Writers",
    "forge_for",
    "forge_of",
    "marker_in",
    "postable",
    "postable_title",
]
