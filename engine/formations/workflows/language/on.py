"""The entries of a file's `on`: what starts the workflow, once its owner has switched that on."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field, StringConstraints, model_validator

from engine.formations.workflows.language.event_filter import ANY_PROJECT, EventFilter
from stores.record import Json, Record
from stores.settings.document import AnyCase, NonBlank, Positive
from stores.settings.sentinels import usable_cron

ForgeHappening: TypeAlias = Literal[
    "pull_request_opened", "issue_labelled", "pipeline_failed", "pipeline_passed"
]
FROM_A_FORGE = "forge_"
"""Begins the type of each one's event."""
FROM_A_WEBHOOK = "webhook_received"
HOOK_NAME = r"[A-Za-z0-9_-]{1,64}"
_CAUSES = ("event", "schedule", "forge", "webhook")


class On(Record):
    model_config = ConfigDict(extra="forbid")

    event: NonBlank | None = None
    schedule: Annotated[NonBlank, AfterValidator(usable_cron)] | None = None
    forge: Annotated[ForgeHappening | None, AnyCase] = None
    webhook: Annotated[str, StringConstraints(pattern=f"^{HOOK_NAME}$")] | None = None
    label: NonBlank | None = None
    project: NonBlank | None = None
    where: Json = Field(default_factory=dict)
    when: NonBlank | None = None
    vars: Json = Field(default_factory=dict)
    overlap: Annotated[Literal["skip", "queue"] | None, AnyCase] = None
    max_per_day: Positive = 50

    @model_validator(mode="after")
    def _has_one_cause(self) -> Self:
        if sum(getattr(self, key) is not None for key in _CAUSES) != 1:
            raise ValueError("give one of `event`, `schedule`, `forge` and `webhook`")
        if (self.forge == "issue_labelled") != bool(self.label):
            raise ValueError("`forge: issue_labelled` and `label` go together")
        if self.project and not self.event:
            raise ValueError("`project` has no use without `event`")
        if self.schedule and (idle := self.model_fields_set & {"where", "when", "max_per_day"}):
            raise ValueError(f"`{min(idle)}` has no use with `schedule`")
        return self

    @property
    def wanted(self) -> EventFilter | None:
        """None for a schedule."""
        if self.schedule:
            return None
        own = {"hook": self.webhook, "label": self.label}
        return EventFilter(
            event=FROM_A_FORGE + self.forge if self.forge else self.event or FROM_A_WEBHOOK,
            project=ANY_PROJECT if self.webhook else self.project or "",
            where=self.where | {key: value for key, value in own.items() if value},
            when=self.when,
        )

    @property
    def skips_overlap(self) -> bool:
        """Another tick will come, but an event will not come again."""
        return self.overlap == "skip" if self.overlap else self.schedule is not None

    def __str__(self) -> str:
        key = next(key for key in _CAUSES if getattr(self, key))
        narrowed = [f"{path}={value}" for path, value in self.where.items()]
        parts = [
            getattr(self, key) if self.event else f"{key} {getattr(self, key)}",
            self.label,
            self.project and f"in {'any project' if self.project == ANY_PROJECT else self.project}",
            narrowed and f"where {', '.join(narrowed)}",
            self.when and f"when {self.when}",
        ]
        return " ".join(part for part in parts if isinstance(part, str))
