from typing import Annotated, Literal

from stores.events import Payload
from stores.record import Omitted


class LocalInstallCompleted(Payload):
    EVENT = "local_install_completed"

    success: bool
    method: Literal["command", "brew"] | None = None
    details: str | None = None
    status: Literal["skipped"] | None = None
    reason: str | None = None
    dry_run: Annotated[bool, Omitted] = False

    @property
    def result(self) -> str:
        return self.status or ("installed" if self.success else "failed")

    @property
    def explanation(self) -> str:
        return self.reason or self.details or ""


class LocalSkillInstallCompleted(Payload):
    EVENT = "local_skill_install_completed"

    command: str
    success: bool
    stdout_tail: str
    stderr_tail: str
