"""Where a campaign's time and money went, and what each planning run decided."""

import asyncio
from dataclasses import dataclass

from engine.control.activity.spend import Grouping, Tally, grouped, tally
from engine.control.campaigns.missions import Mission, decisions_of, mission_of
from engine.gateways.agents import SessionFiles, codex_rollout
from engine.gateways.agents.streams import parse_line
from engine.gateways.agents.streams.common import lines_of
from engine.gateways.agents.transcript import ToolCall, ToolResult
from stores.database import Tx
from stores.errors import FoundryError
from stores.events import Event
from stores.missions import campaigns
from stores.record import Json, Record
from stores.store import Store
from stores.work import sessions
from stores.work.runs import GateResult
from stores.work.sessions import AgentSession


class Activity(Record):
    """Bytes of output are not tokens, and do not show how much of it the model saw."""

    commands: int
    repeated_commands: int
    failed_commands: int
    output_bytes: int


@dataclass(frozen=True)
class CampaignReport:
    mission: Mission
    sessions: list[AgentSession]
    decisions: list[Event]

    @property
    def stages(self) -> tuple[Tally, ...]:
        order = {"formation": 0, "execution": 1}
        return tuple(
            sorted(grouped(self.sessions, Grouping.STAGE), key=lambda it: order.get(it.key, 2))
        )

    @property
    def total(self) -> Tally:
        return tally("total", self.sessions)

    @property
    def done_gates(self) -> list[GateResult]:
        """As they stood at the last planning run that ran them."""
        results = (event.payload.get("gate_results") for event in reversed(self.decisions))
        return [*map(GateResult.model_validate, next(filter(None, results), ()))]

    def of_item(self, item_id: str) -> Tally:
        return tally(item_id, [session for session in self.sessions if session.item_id == item_id])


async def report(store: Store, name: str) -> CampaignReport:
    def read(tx: Tx) -> CampaignReport:
        found = mission_of(tx, campaigns.get(tx, name))
        return CampaignReport(found, sessions.of_campaign(tx, name), decisions_of(tx, found))

    return await store.db.read(read)


async def as_output(found: CampaignReport) -> Json:
    """Reads every planning run's transcript."""
    campaign = found.mission.campaign
    planning = [
        session.to_output()
        | {"activity": await asyncio.to_thread(_activity, session)}
        | await asyncio.to_thread(_native, session)
        for session in found.sessions
        if session.stage == "formation"
    ]
    bulky = ("prompt", "gate_results", "project", "campaign")
    decisions = [
        {key: event.to_output()[key] for key in ("id", "trace_id", "occurred_at")}
        | {key: value for key, value in event.payload.items() if key not in bulky}
        for event in found.decisions
    ]
    return found.mission.to_brief_output() | {
        "status_reason": campaign.status_reason,
        "budget": campaign.budget.to_output(),
        "stages": {stage.key: stage.to_output() for stage in found.stages},
        "total": found.total.to_output(),
        "formation_sessions": planning,
        "decisions": decisions,
    }


def _native(session: AgentSession) -> Json:
    """Apart from its usage, to which it never adds."""
    seen, error = None, "only codex keeps a record that can be read"
    try:
        if session.stream == "codex":
            files = SessionFiles(session.transcript.parent, session.id)
            seen = codex_rollout.observe(files).to_output()
    except (FoundryError, OSError) as fault:
        error = str(fault)
    return {"native_observation": seen, "native_observation_error": None if seen else error}


def _activity(session: AgentSession) -> Json | None:
    """None, rather than zeros, if the transcript is gone or has no structure to count."""
    if session.stream == "command" or not session.transcript.exists():
        return None
    calls: dict[str, str] = {}
    results: dict[str, tuple[bool, int]] = {}
    for line in lines_of(session.transcript):
        for event in parse_line(session.stream, line):
            if isinstance(event, ToolCall):
                calls[event.id] = event.input
            elif isinstance(event, ToolResult):
                results[event.id] = event.is_error, len(event.output.encode())
    return Activity(
        commands=len(calls),
        repeated_commands=len(calls) - len(set(calls.values())),
        failed_commands=sum(failed for failed, _ in results.values()),
        output_bytes=sum(size for _, size in results.values()),
    ).to_output()
