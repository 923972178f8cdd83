from typing import Annotated, Literal, Self

from engine.change.requests import AgentRunRequested
from engine.formations.shipping.releases.versions import Bump
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Omitted
from stores.settings.document import AnyCase
from stores.work.change_policy import ChangePolicy, Stage
from stores.work.items import Kind

RELEASE = ChangePolicy(workflow="release", after_green_gates=Stage.CHECK)


class ReleaseRequested(AgentRunRequested):
    EVENT = "release_requested"
    POLICY = RELEASE

    workflow: str = RELEASE.workflow
    bump: Annotated[Bump | None, AnyCase] = None
    cve: str | None = None
    """The advisory that calls for it, if nobody asked."""

    def ticket(self) -> Ticket:
        objective = f"Make a {self.bump} release" if self.bump else "Make a release"
        return Ticket(Kind.RELEASE, objective, agent=self.first_agent)

    @property
    def repairs_allowed(self) -> int:
        """A release is no place for changes to the code that nobody reviews."""
        return 0


class _OfRelease(Payload):
    release: Literal["manual", "patch"] = "manual"
    """A patch release is one that an advisory called for."""
    cve: str = "none"


class ReleaseStarted(_OfRelease):
    EVENT = "release_started"

    bump: Bump | None = None
    previous_tag: str | None = None

    @property
    def is_automatic(self) -> bool:
        return self.release == "patch"

    @classmethod
    def of(cls, request: ReleaseRequested) -> Self:
        if request.cve is None:
            return cls(bump=request.bump)
        return cls(release="patch", cve=request.cve, bump=request.bump)


class ReleasePrepared(Payload):
    """Its change has passed the gates, and its tag is free."""

    EVENT = "release_prepared"

    tag: str


class ReleaseLanded(Payload):
    EVENT = "release_landed"

    tag: str
    commit: str


class ReleaseCompleted(_OfRelease):
    EVENT = "release_completed"

    success: bool
    summary: str
    new_tag: str | None = None
    commit: str | None = None
    pushed: bool = False
    dry_run: Annotated[bool, Omitted] = False

    @classmethod
    def of(cls, started: ReleaseStarted, summary: str, *, success: bool) -> Self:
        return cls(release=started.release, cve=started.cve, success=success, summary=summary)


class ReleasePipelineCompleted(Payload):
    EVENT = "release_pipeline_completed"

    status: Literal["success", "failure"]
    conclusion: str | None = None
    run_url: str | None = None
    commit: str | None = None
    dry_run: Annotated[bool, Omitted] = False
