"""A finding: something that a member must see before its next objective."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field

from stores.database import Tx
from stores.record import Record, Timestamp
from stores.settings.document import AnyCase, Document, NonBlank

INTEGRATION = "integration"
"""The kind of origin of a failed integration gate."""


class FindingKind(StrEnum):
    CONTRACT_CHANGED = "contract_changed"
    REGRESSION = "regression"
    BLOCKER = "blocker"
    EVIDENCE = "evidence"
    OWNER_NOTE = "owner_note"


class Origin(Document):
    kind: NonBlank
    id: NonBlank


class Consumption(Record):
    member: str
    work_item: str


class Audit(Record):
    """How much of one piece of intent the code already holds."""

    intent_ref: NonBlank
    classification: Literal["realised", "partial", "absent", "misplaced"]
    project: NonBlank
    paths: tuple[str, ...] = ()
    explanation: str = ""


class Finding(Document):
    id: NonBlank
    initiative: NonBlank
    origin: Annotated[Origin, Field(alias="from")]
    to: tuple[NonBlank, ...] = ()
    """Empty means every member."""
    kind: Annotated[FindingKind, AnyCase]
    text: NonBlank
    refs: tuple[NonBlank, ...] = ()
    consumed_by: tuple[Consumption, ...] = ()
    recorded_at: Timestamp | None = None
    audit: Audit | None = None

    @classmethod
    def by(cls, origin: Origin, **fields: object) -> Self:
        """`from` is a keyword, so no call could name that field."""
        return cls.model_validate({"from": origin, **fields})

    def reaches(self, member: str | None) -> bool:
        return not self.to or member in self.to

    def awaits(self, member: str | None) -> bool:
        """Until work that was shown it has landed."""
        return self.reaches(member) and all(each.member != member for each in self.consumed_by)


def save(tx: Tx, finding: Finding) -> None:
    """A changed finding keeps its place in the order."""
    tx.execute(
        "INSERT INTO findings (initiative, id, body) VALUES (?, ?, ?)"
        " ON CONFLICT (initiative, id) DO UPDATE SET body = excluded.body",
        (finding.initiative, finding.id, finding.to_text()),
    )


def find(tx: Tx, initiative: str, id_: str) -> Finding | None:
    return next(iter(_select(tx, "initiative = ? AND id = ?", initiative, id_)), None)


def of_initiative(tx: Tx, name: str) -> list[Finding]:
    """Newest first."""
    return _select(tx, "initiative = ? ORDER BY seq DESC", name)


def _select(tx: Tx, where: str, *values: object) -> list[Finding]:
    rows = tx.execute(f"SELECT body FROM findings WHERE {where}", values)
    return [Finding.model_validate_json(row[0]) for row in rows]
