"""Recording each agent run, and what it cost, exactly once."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from engine.agents.conversations import own_usage
from engine.agents.messages import Courier
from engine.core import StepContext
from engine.gateways.agents import (
    Access,
    Agent,
    AgentFailure,
    AgentRequest,
    AgentResult,
    FailureKind,
    Launch,
    SessionFiles,
    Toolkit,
    codex_rollout,
)
from engine.gateways.agents.streams import has_reply, read_result
from engine.work import health
from engine.work.pricing import price
from stores import times
from stores.database import Tx
from stores.disk import api_keys
from stores.disk.files import size_of
from stores.errors import SettingsError
from stores.events import Payload
from stores.record import Json, Timestamp
from stores.settings.agents import Effort, Tier
from stores.settings.rates import Rates
from stores.work import inquiries, sessions
from stores.work.sessions import AgentSession, Cost, SessionStatus, Usage

TOLD_TO_STOP = "it was interrupted by a message from its owner"
STEERED = "it was interrupted by Foundry's supervision"


@dataclass(frozen=True)
class AgentStage:
    """What an agent is run for, and how."""

    name: str
    access: Access
    tier: Tier
    effort: Effort
    answer_schema: Json | None = None
    timeout: int | None = None
    """In seconds, in place of the project's."""
    retry_pauses: tuple[int, ...] = ()
    """The seconds before each further try, if it breaks down."""
    model: str | None = None
    """In place of its tier's. A provider that stands in goes by the tier."""
    toolkit: Toolkit | None = None
    """Unset, one that edits has the project's MCP servers."""
    thread: str | None = None
    """Names a conversation that is kept, for runs of any stage to follow on from."""
    node: str | None = None
    """Of a workflow."""
    branch: int | None = None
    """Its index, if that node runs in a fan-out."""


def is_audited(stage: str, stream: str) -> bool:
    """A campaign's report reads what codex itself recorded of each planning run."""
    return (stage, stream) == ("formation", "codex")


class AgentSessionStarted(Payload):
    EVENT = "agent_session_started"

    session_id: str
    agent_type: str
    provider: str
    fallback_for: str | None = None
    stage: str
    tier: Tier
    effort: Effort
    effective_effort: Effort
    access: Access
    prompt_bytes: int
    working_dir: Path
    source_log_path: Path
    started_at: Timestamp
    trace_id: str | None = None


class AgentSessionEnded(Payload):
    EVENT = "agent_session_ended"

    session_id: str
    status: SessionStatus
    exit_code: int | None = None
    ended_at: Timestamp
    bytes_written: int
    error: str | None = None
    usage: Usage | None = None
    cost: Cost

    @property
    def of_the_session(self) -> dict[str, object]:
        """What its record keeps too."""
        kept = ("ended_at", "status", "error", "usage", "cost")
        return {name: getattr(self, name) for name in kept}


async def begin_session(
    step: StepContext,
    agent: Agent,
    asked: str,
    stage: AgentStage,
    request: AgentRequest,
    launch: Launch,
    files: SessionFiles,
    *,
    repair_with: str | None = None,
    continues: str | None = None,
) -> None:
    session = AgentSession(
        id=files.session_id,
        item_id=request.item_id,
        project=request.project,
        campaign=step.item.campaign,
        provider=agent.name,
        fallback_for=None if agent.name in (asked, repair_with) else asked,
        repair_with=repair_with,
        stream=agent.stream,
        model=launch.model,
        stage=request.stage,
        attempt=request.attempt if request.attempt > 1 else None,
        continues=continues,
        thread=stage.thread,
        node=stage.node,
        branch=stage.branch,
        kept=request.keep,
        prompt_bytes=len(request.prompt.encode(errors="replace")),
        transcript=files.transcript,
        started_at=times.now(),
    )
    started = AgentSessionStarted(
        session_id=session.id,
        agent_type=request.role or agent.name,
        provider=agent.name,
        fallback_for=session.fallback_for,
        stage=request.stage,
        tier=request.tier,
        effort=request.effort,
        effective_effort=launch.effective_effort,
        access=request.access,
        prompt_bytes=session.prompt_bytes or 0,
        working_dir=request.directory,
        source_log_path=files.transcript,
        started_at=session.started_at,
        trace_id=step.event.trace_id,
    )

    def record_start(tx: Tx) -> list[Payload]:
        if sessions.find(tx, session.id):
            return []
        sessions.save(tx, session)
        return [started]

    await step.observe(record_start)


async def end_open_sessions(step: StepContext, why: str = "it was stopped") -> None:
    """A stopped agent has still spent money. One that answers the owner has not been stopped."""
    for session in await step.read(partial(sessions.of_item, item_id=step.item.id)):
        if session.ended_at is None and session.stage != inquiries.STAGE:
            files = SessionFiles(session.transcript.parent, session.id)
            for output in (files.transcript, files.stderr):
                await asyncio.to_thread(api_keys.mask_file, output, api_keys.in_environment())
            await end_session(step, session.id, None, why)


async def end_session(
    step: StepContext,
    session_id: str,
    exit_code: int | None,
    cut_short: str | None,
    *,
    told: str | None = None,
) -> AgentResult:
    """`told` says whose message it was, if one cut it short."""
    session = await session_of(step, session_id)
    files = SessionFiles(session.transcript.parent, session_id)
    result = await asyncio.to_thread(_result_of, session, files, exit_code, cut_short)
    if told:
        result = await asyncio.to_thread(_as_told, result, session, files, told)
    if session.continues:
        of_item = await step.read(partial(sessions.of_item, item_id=step.item.id))
        earlier = list(takewhile(lambda each: each.id != session_id, of_item))
        result = replace(result, usage=own_usage(result, earlier))
    failure = result.failure
    cost = price(
        result.usage, session.model, _rates(step), session.started_at.date(), session.stream
    )
    ended = AgentSessionEnded(
        session_id=session_id,
        status=_status(failure),
        exit_code=exit_code,
        ended_at=times.now(),
        bytes_written=size_of(files.transcript),
        error=failure.message if failure else None,
        usage=result.usage,
        cost=cost.but(usage_fault=result.usage_fault),
    )

    def record_end(tx: Tx) -> list[Payload]:
        setbacks = sum(each.status == "unavailable" for each in sessions.of_item(tx, step.item.id))
        known = ended.of_the_session
        known["conversation"] = result.conversation if session.kept else None
        sessions.save(tx, session.but(failure=failure and failure.kind, **known))
        if failure is None or not failure.provider_unavailable:
            return [ended]
        outage = health.outage_from(session.provider, failure, setbacks, ended.ended_at)
        return [ended, *health.report(tx, outage)]

    if session.ended_at is None:
        if session.kept and is_audited(session.stage, session.stream):
            await asyncio.to_thread(codex_rollout.keep_copy, files)
            await asyncio.to_thread(api_keys.mask_file, files.native, api_keys.in_environment())
        await Courier(step, session).record_receipts()
        await step.observe(record_end)
    return result


async def session_of(step: StepContext, session_id: str) -> AgentSession:
    session = await step.read(partial(sessions.find, id_=session_id))
    assert session is not None, "a session is recorded before its process is spawned"
    return session


def _as_told(
    result: AgentResult, session: AgentSession, files: SessionFiles, why: str
) -> AgentResult:
    """Before the first reply, there is no telling whether the CLI had kept the prompt."""
    kind = FailureKind.TOLD if has_reply(session.stream, files) else FailureKind.INTERRUPTED
    return replace(result, told=True, failure=AgentFailure(kind, why))


def _result_of(
    session: AgentSession, files: SessionFiles, exit_code: int | None, cut_short: str | None
) -> AgentResult:
    result = read_result(session.stream, files, exit_code)
    failure = result.failure
    if cut_short:
        failure = AgentFailure(FailureKind.INTERRUPTED, cut_short)
        return replace(result, failure=failure, answer=None)
    # Deleted, another account's, or grown too long: each is a fault before the first reply.
    faulted = failure is not None and failure.kind in (FailureKind.FAULT, FailureKind.TOKEN_LIMIT)
    if failure and faulted and session.continues and not has_reply(session.stream, files):
        gone = replace(failure, kind=FailureKind.SESSION_GONE)
        return replace(result, failure=gone, usage=result.usage or Usage(cost_usd=0))
    return result


def _rates(step: StepContext) -> Rates:
    with suppress(SettingsError):
        return step.store.rates.current()
    return Rates()


def _status(failure: AgentFailure | None) -> SessionStatus:
    if failure is None:
        return "ok"
    if failure.kind in (FailureKind.INTERRUPTED, FailureKind.TOLD):
        return "interrupted"
    return "unavailable" if failure.provider_unavailable else "agent_failed"
