"""Epilogue Tracker's goals, interactions and journeys, and the intent that they amount to. Pure."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, StringConstraints

from engine.gateways.trackers.tracker import Intent, Piece
from stores.errors import InvalidInput, NotFound
from stores.initiative import IntentState
from stores.record import Record
from stores.settings.document import AnyCase, NonBlank

_ID = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"
_SPELLINGS = {
    "create": "creating",
    "update": "updating",
    "delete": "deleting",
    "reality": "created",
}


def _state(value: object) -> object:
    return _SPELLINGS.get(value, value) if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value or []


Id: TypeAlias = Annotated[str, StringConstraints(strip_whitespace=True, pattern=f"^{_ID}$")]
Texts: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Entity(Record):
    id: Id
    description: NonBlank
    state: Annotated[
        Literal["planning", "creating", "created", "updating", "deleting", "deleted", "discarded"],
        BeforeValidator(_state),
        AnyCase,
    ] = "planning"

    @property
    def stands(self) -> IntentState:
        if self.state in ("creating", "updating", "deleting"):
            return IntentState.APPROVED
        real = self.state in ("created", "deleted")
        return IntentState.COMPLETED if real else IntentState.WITHDRAWN

    @property
    def removes(self) -> bool:
        return self.state in ("deleting", "deleted")


class Goal(Entity):
    success_criteria: Texts = ()


class Interaction(Entity):
    goal: Texts = ()
    goals: Texts = ()
    priority: int | None = None

    def serves(self, goal: str) -> bool:
        return goal in (self.goals or self.goal)


class Journey(Record):
    id: Id
    goal: Id
    steps: Texts = ()


class Screenplay(Record):
    goals: tuple[Goal, ...]
    interactions: tuple[Interaction, ...]
    journeys: tuple[Journey, ...] = ()

    def get(self, kind: str, id_: str) -> Entity:
        entities = {it.id: it for it in (self.goals if kind == "goal" else self.interactions)}
        _require(kind, id_, entities)
        return entities[id_]

    def is_ripe(self, goal: str) -> bool:
        """Approved, with nothing left to build. What is only being planned is not owed."""
        entity, parts = self.get("goal", goal), (i for i in self.interactions if i.serves(goal))
        owed = any(part.stands is IntentState.APPROVED for part in parts)
        return entity.stands is IntentState.APPROVED and not entity.removes and not owed

    def intent(self, kind: str, id_: str) -> Intent:
        if kind == "journey":
            _require(kind, id_, [journey.id for journey in self.journeys])
        journeys = [it for it in self.journeys if (it.id if kind == "journey" else it.goal) == id_]
        goal = self.get("goal", journeys[0].goal if journeys else id_)
        assert isinstance(goal, Goal)
        steps = {step for journey in journeys for step in journey.steps}
        chosen = [
            it for it in self.interactions if it.id in steps or (kind == "goal" and it.serves(id_))
        ]
        chosen.sort(key=lambda it: math.inf if it.priority is None else it.priority)
        earlier = _order(journeys)
        criteria = tuple(filter(None, map(str.strip, goal.success_criteria)))
        return Intent(
            name=id_,
            outcome="\n".join([goal.description, *criteria]),
            criteria=criteria or (goal.description,),
            refs=tuple(dict.fromkeys([f"et:{kind}:{id_}", f"et:goal:{goal.id}"])),
            pieces=tuple(_piece(it, earlier.get(it.id, ())) for it in chosen),
        )


def parse_ref(ref: str, kinds: Sequence[str]) -> tuple[str, str]:
    match = re.fullmatch(f"et:({'|'.join(kinds)}):({_ID})", ref.strip(), re.IGNORECASE)
    if match is None:
        raise InvalidInput(f"'{ref}' is not {' or '.join(f'et:{kind}:ID' for kind in kinds)}.")
    return match[1].lower(), match[2]


def _require(kind: str, id_: str, known: Iterable[str]) -> None:
    if id_ not in (ids := list(known)):
        advice = "Only a committed projection counts, or else what `et list` shows."
        raise NotFound.among(kind, id_, ids, advice)


def _piece(interaction: Interaction, earlier: Iterable[str]) -> Piece:
    return Piece(
        ref=f"et:interaction:{interaction.id}",
        name=interaction.id,
        description="Removed: " * interaction.removes + interaction.description,
        state=interaction.stands,
        removes=interaction.removes,
        after=tuple(f"et:interaction:{step}" for step in sorted(earlier)),
    )


def _order(journeys: Sequence[Journey]) -> dict[str, set[str]]:
    """All that comes before each step. Where journeys disagree, the first has its way."""
    earlier: dict[str, set[str]] = {step: set() for it in journeys for step in it.steps}
    for journey in journeys:
        for first, then in zip(journey.steps, journey.steps[1:], strict=False):
            if then != first and then not in earlier[first]:
                for step, before in earlier.items():
                    if step == then or then in before:
                        before |= {first, *earlier[first]}
    return earlier
