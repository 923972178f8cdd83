from typing import Literal

from engine.change.requests import AgentRunRequested
from stores.events import Payload
from stores.record import Record
from stores.settings.document import NonBlank


class DriftAssessmentRequested(AgentRunRequested):
    EVENT = "drift_assessment_requested"

    workflow: Literal["scout"] = "scout"


class Signal(Record):
    source: str
    observation: str


class Impact(Record):
    actors_affected: str | None = None
    severity: str | None = None
    frequency: str | None = None
    risk_type: str | None = None


class Candidate(Record):
    rank: int | None = None
    summary: NonBlank
    triggering_scenario: str | None = None
    signals: tuple[Signal, ...] | None = None
    divergence_type: str | None = None
    explanation: str | None = None
    impact: Impact | None = None
    confidence: str | None = None
    confidence_notes: str | None = None
    suggested_next_step: str | None = None
    high_value: bool | None = None
    high_value_reason: str | None = None


class DriftAssessmentCompleted(Payload):
    EVENT = "drift_assessment_completed"

    candidate_count: int
    high_value_count: int
    candidates: tuple[Candidate, ...]
