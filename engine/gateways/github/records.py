"""What `gh --json` says. A record's aliases are the fields that are asked for."""

from typing import Annotated, Literal

from pydantic import AliasGenerator, BeforeValidator, ConfigDict
from pydantic.alias_generators import to_camel

from stores.record import Record


class Reply(Record):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=to_camel), validate_by_name=True
    )

    @classmethod
    def fields(cls) -> str:
        return ",".join(map(to_camel, cls.model_fields))


class Access(Reply):
    viewer_permission: str


class Issue(Reply):
    number: int
    title: str
    body: str
    state: str
    url: str

    @property
    def is_pull_request(self) -> bool:
        """They share their numbers with issues, and `gh issue view` shows either."""
        return self.url.endswith(f"/pull/{self.number}")


def _oid(commit: object) -> object:
    return commit.get("oid") if isinstance(commit, dict) else commit


class PullRequestStatus(Reply):
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    base_ref_name: str
    is_cross_repository: bool = False
    merge_commit: Annotated[str | None, BeforeValidator(_oid)] = None
    """The merge commit, the squashed commit, or the last of the rebased ones."""


class WorkflowRun(Reply):
    database_id: int
    workflow_name: str
    event: str
    head_sha: str
    status: str
    conclusion: str
    """Empty until it has completed."""
    url: str
