import math
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator

from engine.agents.answers import NoAnswer, Question
from engine.agents.prompt import load_prompt
from engine.change.requests import AgentRunRequested
from engine.change.stages.prepare import ChooseBase, ask_of_trunk
from engine.change.workspace import Workspace
from engine.core import Observer, Outcome, StepContext
from engine.formations.formation import Formation
from engine.work.admission import Ticket
from stores.events import Payload
from stores.record import Record
from stores.settings.agents import Tier
from stores.settings.document import NonBlank
from stores.text import counted
from stores.work.items import Kind


class DriftAssessmentRequested(AgentRunRequested):
    EVENT = "drift_assessment_requested"
    TICKET = Ticket(Kind.WORKFLOW, "Scout for drift from intent")

    workflow: Literal["scout"] = "scout"


class Signal(Record):
    source: str
    observation: str


def _as_words(value: object) -> object:
    """Asked for a few words, an agent may well give a list or a score."""
    parts = value if isinstance(value, list) else [value]
    is_plain = all(isinstance(part, str | int | float) for part in parts)
    return ", ".join(map(str, parts)) if is_plain else value


_Words: TypeAlias = Annotated[str | None, BeforeValidator(_as_words)]


class Impact(Record):
    actors_affected: _Words = None
    severity: _Words = None
    frequency: _Words = None
    risk_type: _Words = None

    @property
    def in_words(self) -> str:
        labelled = {
            "Severity": self.severity,
            "Frequency": self.frequency,
            "Risk": self.risk_type,
            "Affects": self.actors_affected,
        }
        return " · ".join(f"{label}: {value}" for label, value in labelled.items() if value)


class Candidate(Record):
    rank: int | None = None
    summary: NonBlank
    triggering_scenario: str | None = None
    signals: tuple[Signal, ...] | None = None
    divergence_type: str | None = None
    explanation: str | None = None
    impact: Impact | None = None
    confidence: _Words = None
    confidence_notes: str | None = None
    suggested_next_step: str | None = None
    high_value: bool | None = None
    high_value_reason: str | None = None


class DriftAssessmentCompleted(Payload):
    EVENT = "drift_assessment_completed"

    candidate_count: int
    high_value_count: int
    candidates: tuple[Candidate, ...]
    parse_error: str | None = None
    """Why there are none, if the agent gave no usable answer."""


class _Findings(Record):
    candidates: list[Candidate]


_DRIFT = Question("scout", load_prompt(__file__, "scout.md"), _Findings, Tier.DEEP)


class ScoutDrift(Observer[DriftAssessmentRequested]):
    name = "Scout Drift"

    async def run(self, payload: DriftAssessmentRequested, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        try:
            found = (await ask_of_trunk(space, _DRIFT)).candidates
        except NoAnswer as error:
            nothing = DriftAssessmentCompleted(
                candidate_count=0, high_value_count=0, candidates=(), parse_error=str(error)
            )
            return Outcome(str(error), [nothing], success=False, output=error.prose)
        in_order = sorted(found, key=lambda each: math.inf if each.rank is None else each.rank)
        ranked = tuple(each.but(rank=rank) for rank, each in enumerate(in_order, start=1))
        done = DriftAssessmentCompleted(
            candidate_count=len(ranked),
            high_value_count=sum(bool(each.high_value) for each in ranked),
            candidates=ranked,
        )
        summary = f"{counted(len(ranked), 'candidate')}, {done.high_value_count} of high value"
        report = "\n\n".join(map(_in_words, ranked)) or "No drift was found."
        return Outcome(summary, [done], changes=[space.but(review=report).saved], output=report)


def _in_words(found: Candidate) -> str:
    kind = ", ".join(
        filter(None, [found.divergence_type, found.confidence and f"{found.confidence} confidence"])
    )
    details = [
        kind,
        found.impact.in_words if found.impact else None,
        found.explanation,
        found.triggering_scenario and f"When: {found.triggering_scenario}",
        *(f"{signal.source}: {signal.observation}" for signal in found.signals or ()),
        found.suggested_next_step and f"Next: {found.suggested_next_step}",
    ]
    heading = f"{found.rank}. {'*** ' * bool(found.high_value)}{found.summary}"
    return "\n   ".join([heading, *filter(None, details)])


SCOUT = Formation(
    blocks=[ChooseBase.on(DriftAssessmentRequested), ScoutDrift()],
    requests=[DriftAssessmentRequested],
)
