"""Turning an order into the command that runs its agent, and recording that it has begun."""

import asyncio
from functools import partial

from engine.agents.conversations import to_continue
from engine.agents.messages import for_prompt, record_received, section_for
from engine.agents.order import Order
from engine.agents.sandboxes import agent_sandbox, bare_sandbox, require_for_gates
from engine.agents.sessions import begin_session, is_audited
from engine.gateways.agents import (
    Access,
    Agent,
    AgentRequest,
    Launch,
    SessionFiles,
    agent_for,
)
from engine.gateways.gates import logs_named_in
from engine.gateways.git import origin
from engine.gateways.git.commands import require_supported_git
from engine.gateways.processes import (
    TRANSCRIPT,
    Command,
)
from engine.gateways.processes.passage import Passage
from engine.work.allowance import Grant
from engine.work.providers import role_of
from stores.home import Home
from stores.settings.agents import tier_named
from stores.work import sessions


async def command_for(order: Order, grant: Grant, files: SessionFiles) -> Command:
    site, stage = order.site, order.stage
    step, repository, settings = site.step, site.repository, site.step.store.agents.current()
    toolkit = order.toolkit(settings)
    agent = agent_for(grant.provider, settings).passing(toolkit.variables)
    if repository is None:
        agent = agent.offline()
    else:
        await asyncio.to_thread(require_supported_git)
    if site.passage:
        agent.require_usable(site.passage.pool)
    if step.item.needs_confined_agent:
        agent.require_confined("A campaign" if step.item.campaign else "This work")
    await require_for_gates(step, site.project)
    sandbox = None
    if agent.settings.gate_sandbox:
        bare = bare_sandbox(step, site.directory, repository)
        bare = bare.but(read_only=stage.access is Access.READ_ONLY)
        sandbox = await agent_sandbox(bare, step, site.project)
    continued = None
    if order.follow_on and agent.can_continue:
        earlier = await step.read(partial(sessions.of_item, item_id=step.item.id))
        continued = to_continue(earlier, stage.name, agent.name, stage.thread)
    prompt = order.follow_on.prompt if order.follow_on and continued else order.prompt
    said = []
    if order.hears_owner:
        said = await step.read(partial(for_prompt, item_id=step.item.id, continued=continued))
    advice = ""
    if order.overseer:
        advice = await order.overseer.briefing(files.session_id, afresh=not continued)
    audited = is_audited(stage.name, agent.stream) and site.passage is None
    request = AgentRequest(
        prompt="\n\n".join(filter(None, [prompt, advice, section_for(said)])),
        conversation=continued.conversation if continued else None,
        keep=agent.can_continue and (order.keeps_session or stage.thread is not None or audited),
        takes_messages=order.hears_owner and agent.channel is not None,
        on_a_worker=site.passage is not None,
        invites_questions=order.hears_owner and bool(site.project and site.project.questions),
        directory=site.directory,
        git_dir=repository.git_dir if repository else None,
        remotes=await origin.remotes(repository) if repository else (),
        push_urls=await origin.push_urls(repository) if repository else (),
        cache=step.home.agent_cache,
        resources=step.resources(),
        sandbox=sandbox,
        stage=stage.name,
        access=stage.access,
        tier=tier_named(grant.repair_with) or stage.tier,
        effort=stage.effort,
        project=site.project.name if site.project else step.item.project,
        item_id=step.item.id,
        attempt=order.attempt,
        answer_schema=stage.answer_schema,
        model=stage.model if grant.provider == order.provider else None,
        toolkit=toolkit,
        max_usd=grant.max_usd,
        role=role_of(site.project, settings) if site.project else None,
    )
    launch = await asyncio.to_thread(agent.prepare, request, files)
    await begin_session(
        step,
        agent,
        order.provider,
        stage,
        request,
        launch,
        files,
        repair_with=grant.repair_with,
        continues=continued.id if continued else None,
    )
    await record_received(step, files.session_id, [it.id for it in said if not it.received_at])
    return Command(
        argv=launch.argv,
        cwd=request.directory,
        env=launch.env,
        timeout=stage.timeout or site.deadline,
        idle_timeout=launch.idle_timeout,
        last_words=launch.last_words,
        receipt=launch.receipt,
        stdin=launch.stdin,
        stdout=files.transcript,
        stderr=files.stderr,
        stdout_limit=TRANSCRIPT,
        passage=site.passage and _with_its_files(site.passage, agent, request, launch, files),
    )


def _with_its_files(
    passage: Passage, agent: Agent, request: AgentRequest, launch: Launch, files: SessionFiles
) -> Passage:
    questions = [request.resources.questions_of(files.session_id)] if request.resources else []
    logs = Home(passage.home).gate_logs
    return passage.confined_by(launch.sandbox).but(
        places=passage.places | {"gate_logs": logs},
        sends=(*files.given, *logs_named_in(request.prompt, logs)),
        returns=(files.usage, *questions),
        returns_edits=not request.read_only,
        pass_env=agent.settings.pass_env,
    )
