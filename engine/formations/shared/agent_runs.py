"""Running an agent for a step, and recording the session exactly once."""

import asyncio
import uuid
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from engine.core import StepContext
from engine.formations.shared.providers import role_of
from engine.gateways.agents import (
    Access,
    AgentFailure,
    AgentRequest,
    AgentResult,
    FailureKind,
    SessionFiles,
    agent_for,
    read_result,
)
from engine.gateways.git import origin
from engine.gateways.processes import TRIES, Command, Ending
from engine.landing.workspace import Workspace
from stores import sessions, times
from stores.database import Tx
from stores.events import Payload
from stores.files import size_of
from stores.record import Json, Timestamp
from stores.sessions import AgentSession, SessionStatus
from stores.settings.agents import Effort, Tier
from stores.usage import Usage


@dataclass(frozen=True)
class Stage:
    name: str
    access: Access
    tier: Tier
    effort: Effort
    answer_schema: Json | None = None


class AgentSessionStarted(Payload):
    EVENT = "agent_session_started"

    session_id: str
    agent_type: str
    provider: str
    stage: str
    tier: Tier
    effort: Effort
    effective_effort: Effort
    access: Access
    prompt_bytes: int
    working_dir: Path
    source_log_path: Path
    started_at: Timestamp
    trace_id: str | None


class AgentSessionEnded(Payload):
    EVENT = "agent_session_ended"

    session_id: str
    status: SessionStatus
    exit_code: int | None = None
    ended_at: Timestamp
    bytes_written: int
    error: str | None = None
    usage: Usage | None = None


async def run_agent(space: Workspace, provider: str, stage: Stage, prompt: str) -> AgentResult:
    step = space.step
    await step.say(f"{stage.name} by {provider}")
    for number in TRIES:
        key = f"{stage.name}-{number}"
        session_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{step.key}/{key}"))
        files = SessionFiles(step.home.agent_sessions, session_id)
        launch = partial(_launch, space, provider, stage, prompt, files)
        finished = await step.processes.run_once(key, launch)
        cut_short = None if finished.exit.code is not None else f"it {finished.how_it_ended}"
        result = await _end_session(step, session_id, finished.exit.code, cut_short)
        if finished.exit.ending is not Ending.LOST:
            break
    return result


async def end_open_sessions(step: StepContext) -> None:
    """A stopped agent has still spent money."""
    for session in await step.read(partial(sessions.of_item, item_id=step.item.id)):
        if session.ended_at is None:
            await _end_session(step, session.id, None, "it was stopped")


async def _launch(
    space: Workspace, provider: str, stage: Stage, prompt: str, files: SessionFiles
) -> Command:
    step, settings = space.step, space.step.store.agents.current()
    agent = agent_for(provider, settings)
    request = AgentRequest(
        prompt=prompt,
        directory=space.run.worktree,
        git_dir=space.repository.git_dir,
        remotes=await origin.remotes(space.repository),
        push_urls=await origin.push_urls(space.repository),
        cache=step.home.agent_cache,
        stage=stage.name,
        access=stage.access,
        tier=stage.tier,
        effort=stage.effort,
        project=space.run.project.name,
        item_id=space.run.item_id,
        answer_schema=stage.answer_schema,
        role=role_of(space.project, settings),
    )
    launch = await asyncio.to_thread(agent.prepare, request, files)
    session = AgentSession(
        id=files.session_id,
        item_id=request.item_id,
        project=request.project,
        provider=provider,
        stream=agent.stream,
        model=launch.model,
        stage=stage.name,
        transcript=files.transcript,
        started_at=times.now(),
    )
    started = AgentSessionStarted(
        session_id=session.id,
        agent_type=request.role or provider,
        provider=provider,
        stage=stage.name,
        tier=stage.tier,
        effort=stage.effort,
        effective_effort=launch.effective_effort,
        access=stage.access,
        prompt_bytes=size_of(files.prompt),
        working_dir=request.directory,
        source_log_path=files.transcript,
        started_at=session.started_at,
        trace_id=step.event.trace_id,
    )

    def record_start(tx: Tx) -> Payload | None:
        if sessions.find(tx, session.id):
            return None
        sessions.save(tx, session)
        return started

    await step.observe(record_start)
    return Command(
        argv=launch.argv,
        cwd=request.directory,
        env=launch.env,
        timeout=space.project.timeout,
        idle_timeout=launch.idle_timeout,
        last_words=launch.last_words,
        stdin=files.prompt,
        stdout=files.transcript,
        stderr=files.stderr,
    )


async def _end_session(
    step: StepContext, session_id: str, exit_code: int | None, cut_short: str | None
) -> AgentResult:
    session = await step.read(partial(sessions.find, id_=session_id))
    assert session is not None, "a session is recorded before its process is spawned"
    files = SessionFiles(session.transcript.parent, session_id)
    result = await asyncio.to_thread(read_result, session.stream, files, exit_code)
    if cut_short:
        result = replace(
            result, failure=AgentFailure(FailureKind.INTERRUPTED, cut_short), answer=None
        )
    ended = AgentSessionEnded(
        session_id=session_id,
        status=_status(result.failure),
        exit_code=exit_code,
        ended_at=times.now(),
        bytes_written=size_of(files.transcript),
        error=result.failure.message if result.failure else None,
        usage=result.usage,
    )

    def record_end(tx: Tx) -> Payload | None:
        if session.ended_at:
            return None
        outcome = {name: getattr(ended, name) for name in ("ended_at", "status", "error", "usage")}
        sessions.save(tx, session.but(**outcome))
        return ended

    await step.observe(record_end)
    return result


def _status(failure: AgentFailure | None) -> SessionStatus:
    if failure is None:
        return "ok"
    if failure.kind is FailureKind.INTERRUPTED:
        return "interrupted"
    return "unavailable" if failure.provider_unavailable else "agent_failed"
