"""What dispatched a piece of work."""

from enum import StrEnum

from stores.errors import InvalidInput
from stores.record import Json, Record


class SourceKind(StrEnum):
    CAMPAIGN = "campaign"
    SENTINEL = "sentinel"
    OPERATOR = "operator"
    WORK_ITEM = "work_item"
    INITIATIVE = "initiative"
    BUCKET = "bucket"
    ISSUE = "issue"
    TRIGGER = "trigger"


class Source(Record):
    kind: SourceKind
    ref: str
    cycle: int | None = None

    @classmethod
    def of_item(cls, item_id: str) -> "Source":
        return cls(kind=SourceKind.WORK_ITEM, ref=item_id)

    @classmethod
    def parse(cls, text: str) -> "Source":
        kind, _, ref = text.strip().partition(":")
        if kind.lower() not in tuple(SourceKind) or not ref:
            raise InvalidInput(
                f"'{text}' is not a source. Write KIND:REF, with a kind from: "
                f"{', '.join(SourceKind)}."
            )
        return cls(kind=SourceKind(kind.lower()), ref=ref)

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.ref}"

    @property
    def payload_fields(self) -> Json:
        """What the payloads of its events repeat of it."""
        if self.kind is SourceKind.CAMPAIGN and self.cycle:
            return {"campaign": self.ref, "campaign_cycle": self.cycle}
        return {}

    def __str__(self) -> str:
        return self.key if self.cycle is None else f"{self.key} cycle {self.cycle}"
