"""A campaign's report as JSON, with what the transcripts of its planning runs show."""

import asyncio

from engine.control.campaigns.report import CampaignReport
from engine.gateways.agents import SessionFiles, codex_rollout
from engine.gateways.agents.streams import parse_line
from engine.gateways.agents.streams.common import lines_of
from engine.gateways.agents.transcript import ToolCall, ToolResult
from stores.errors import FoundryError
from stores.record import Json, Record
from stores.work.sessions import AgentSession


class Activity(Record):
    """Bytes of output are not tokens, and do not show how much of it the model saw."""

    commands: int
    repeated_commands: int
    failed_commands: int
    output_bytes: int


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
