"""The nine things that steering can decide, as its agent writes them."""

from typing import Annotated, Literal, TypeAlias

from pydantic import ConfigDict, Field

from stores.missions import campaigns
from stores.missions.findings import Audit, FindingKind
from stores.missions.initiatives import Review
from stores.record import Record
from stores.settings.document import NonBlank


class _Exact(Record):
    model_config = ConfigDict(extra="forbid")


class Advance(_Exact):
    decision: Literal["advance"]
    member: NonBlank
    project: NonBlank | None = None


class Dispatch(_Exact):
    decision: Literal["dispatch"]
    project: NonBlank
    objective: NonBlank
    member: NonBlank | None = None


class Hold(_Exact):
    decision: Literal["hold"]
    member: NonBlank
    until: tuple[NonBlank, ...] = ()
    reason: NonBlank


class Relayed(Record):
    """One that is on record needs only its id."""

    id: NonBlank
    kind: FindingKind = FindingKind.EVIDENCE
    text: str = ""
    refs: tuple[NonBlank, ...] = ()


class Relay(_Exact):
    decision: Literal["relay"]
    finding: Relayed
    to: tuple[NonBlank, ...] = ()


class Ask(_Exact):
    decision: Literal["ask"]
    question: NonBlank
    members: tuple[NonBlank, ...] = ()
    choices: tuple[NonBlank, ...] = ()


class Escalate(_Exact):
    decision: Literal["escalate"]
    reason: NonBlank


class Staged(campaigns.Definition):
    after: tuple[NonBlank, ...] = ()


class Stage(_Exact):
    decision: Literal["stage"]
    campaign: Staged
    member: NonBlank | None = None


class Done(_Exact):
    decision: Literal["done"]
    reviews: tuple[Review, ...] = ()


class Wait(_Exact):
    decision: Literal["wait"]
    reason: NonBlank


Action: TypeAlias = Advance | Dispatch | Hold | Relay | Ask | Escalate | Stage | Done | Wait


class Answer(_Exact):
    action: Annotated[Action, Field(discriminator="decision")]
    audits: tuple[Audit, ...] = ()
