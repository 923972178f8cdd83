"""What comes from outside to start a workflow. Anyone may have written any text here."""

from typing import Any

from stores.events import Payload


class ForgePullRequestOpened(Payload):
    EVENT = "forge_pull_request_opened"

    number: int
    title: str
    body: str
    url: str
    author: str
    branch: str
    base: str
    commit: str


class ForgeIssueLabelled(Payload):
    EVENT = "forge_issue_labelled"

    number: int
    title: str
    body: str
    url: str
    label: str
    by: str


class _PipelineEnded(Payload):
    name: str
    conclusion: str
    commit: str
    url: str


class ForgePipelineFailed(_PipelineEnded):
    EVENT = "forge_pipeline_failed"


class ForgePipelinePassed(_PipelineEnded):
    EVENT = "forge_pipeline_passed"


class WebhookReceived(Payload):
    EVENT = "webhook_received"
    REPEATS_PROJECT = False

    hook: str
    body: Any
