"""Epilogue Tracker, through a committed projection or its `et` command.

`et` finds its own credentials in the directory it is run from, so Foundry never reads them.
"""

import math
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, StringConstraints

from engine.gateways.environment import child_environment
from engine.gateways.git import Repository
from engine.gateways.processes import Command, Processes, passing_processes
from engine.gateways.trackers.tracker import Intent, Piece, TrackerError
from stores.disk.files import last_text
from stores.errors import InvalidInput, NotFound, SettingsError
from stores.formats import limits
from stores.missions.initiatives import DeriveSource, IntentState
from stores.record import Record
from stores.settings.document import AnyCase, NonBlank, parse, parse_json, validate
from stores.text import one_line

_ID = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"
_SPELLINGS = {
    "create": "creating",
    "update": "updating",
    "delete": "deleting",
    "reality": "created",
}
PROJECTIONS = (
    ".et/projection.json",
    ".alloy/projections/et.json",
    ".alloy/projections/epilogue.json",
)
_TIMEOUT_SECONDS = 120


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


class Projection(Record):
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


class Epilogue:
    def __init__(self, repository: Repository, source: DeriveSource) -> None:
        self._repository = repository
        self._source = source

    async def read(self) -> Intent:
        kind, id_ = parse_ref(self._source.ref, ("goal", "journey"))
        projection = await self._committed() or await self._live("journeys")
        return projection.intent(kind, id_)

    async def close(self, ref: str, processes: Processes) -> str:
        """A projection lags behind the tracker, so this asks the tracker itself."""
        kind, id_ = parse_ref(ref, ("goal", "interaction"))
        live = await self._live()
        entity = live.get(kind, id_)
        if entity.stands is IntentState.COMPLETED or (kind == "goal" and not live.is_ripe(id_)):
            return entity.state
        if entity.stands is IntentState.WITHDRAWN:
            raise TrackerError(f"{ref} is '{entity.state}' in the tracker, so cannot be closed.")
        # What is `deleting` becomes real by being removed a second time.
        await self._et(processes, ["remove" if entity.removes else "close", kind, id_])
        return "deleted" if entity.removes else "created"

    async def _committed(self) -> Projection | None:
        repository, branch = self._repository, self._source.branch
        commit = (branch and await repository.branch_tip(branch)) or await repository.resolve(
            "HEAD"
        )
        for path in PROJECTIONS:
            if commit and (content := await repository.file_at(commit, path)) is not None:
                return parse(Projection, content, f"{path}, as committed")
        return None

    async def _live(self, *besides: str) -> Projection:
        async with passing_processes() as processes:
            listed = {
                kinds: await self._et(processes, ["list", kinds, "--all"])
                for kinds in ("goals", "interactions", *besides)
            }
        return validate(Projection, listed, "what `et list` printed")

    async def _et(self, processes: Processes, args: Sequence[str]) -> object:
        environment, asked = child_environment(), f"et {' '.join(args)}"
        program = shutil.which("et", path=environment["PATH"])
        if program is None:
            raise TrackerError(f"`{asked}` needs et, which is not installed, or not on PATH.")
        command = Command(
            argv=[program, *args, "--json"],
            cwd=self._repository.checkout,
            env=environment,
            timeout=_TIMEOUT_SECONDS,
        )
        finished = await processes.run("-".join(["et", *args[:2]]), command)
        answer = None
        with suppress(SettingsError):
            answer = parse_json(limits.read(finished.stdout, limits.DOCUMENT), asked)
        report = answer if isinstance(answer, dict) else {}
        if not finished.ok or answer is None or report.get("success") is False:
            said = report.get("error") or last_text(finished.stderr, 2000).strip()
            why = one_line(str(said or "it printed no JSON"), 300)
            raise TrackerError(f"`{asked}` {finished.how_it_ended}: {why}")
        return report.get("data", answer)
