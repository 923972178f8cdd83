"""Asking an agent what a campaign should do next."""

import asyncio
from typing import Literal

from engine.formations.campaigns.decision import Decision
from engine.formations.campaigns.evidence import Unmerged, excerpts, run_done_gates
from engine.formations.campaigns.payloads import FormationInputs
from engine.formations.prompt import load_prompt
from engine.formations.shared.agent_runs import Stage, run_agent
from engine.formations.shared.briefing import told
from engine.gateways.agents import Access, AgentResult, FailureKind
from engine.landing.provisions import open_worktree
from engine.landing.workspace import Workspace
from engine.work.providers import provider_for
from engine.work.transitions import ruling
from stores.campaign import Campaign
from stores.errors import SettingsError
from stores.initiative import Briefing
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.settings.document import validate
from stores.text import counted, one_line, storable

_PROMPT = load_prompt(__file__, "formation.md")
_PAUSES_BEFORE_ASKING = (0, 1, 3)


class _Answer(Record):
    reason: str | None = None
    decision: Literal["done", "advance", "escalate"]
    objective: str | None = None
    question: str | None = None
    choices: list[str] | None = None


_STAGE = Stage(
    "formation", Access.READ_ONLY, Tier.BALANCED, Effort.MEDIUM, _Answer.model_json_schema()
)


def decisions_of(campaign: Campaign) -> tuple[str, ...]:
    return tuple(ruling(each.question, each.decision) for each in campaign.owner_decisions)


async def form(
    space: Workspace, campaign: Campaign, unmerged: Unmerged | None, briefing: Briefing | None
) -> tuple[Decision, FormationInputs]:
    initiative = told(briefing)
    space = await open_worktree(space)
    gates = await run_done_gates(space, campaign)
    recent = await space.repository.git.read(
        "log", "-10", "--format=%h %<(100,trunc)%s", space.run.base, "--"
    )
    prompt = _PROMPT.render(
        campaign=campaign,
        initiative=initiative,
        run=space.run,
        gates=gates,
        excerpts=excerpts(gates),
        decisions=decisions_of(campaign),
        context={path: await _size(space, path) for path in campaign.context_paths},
        recent=[line.rstrip() for line in storable(recent).split("\n")],
        unmerged=unmerged,
        result=campaign.pending_run_result,
    )
    size, limit = len(prompt.encode()), campaign.budget.stages.formation_prompt_bytes
    if size > limit:  # What binds is never cut to fit.
        reason = f"the formation prompt is {size} bytes, over formation_prompt_bytes ({limit})"
        return Decision.escalate(reason), FormationInputs(gate_results=gates)
    provider = provider_for(
        space.project, space.step.store.agents.current(), campaign.provider_of("formation")
    )
    inputs = FormationInputs(prompt=prompt, agent_provider=provider, gate_results=gates)
    return await _ask(space, provider, prompt), inputs


async def _ask(space: Workspace, provider: str, prompt: str) -> Decision:
    """An agent that broke down is asked again. One that answered badly would only repeat itself."""
    faults = []
    for number, pause in enumerate(_PAUSES_BEFORE_ASKING, start=1):
        await asyncio.sleep(pause)
        result = await run_agent(space, provider, _STAGE, prompt, label=f"-try{number}")
        if result.failure is None or result.failure.kind is FailureKind.INVALID_ANSWER:
            return _decision_from(result)
        faults.append(f"attempt {number}: {one_line(result.failure.message, 200)}")
    return Decision.escalate(f"the formation agent failed ({'; '.join(faults)})")


def _decision_from(result: AgentResult) -> Decision:
    if result.answer is None:
        return Decision.escalate(f"the formation agent {result.gave_no('decision')}")
    try:
        given = validate(_Answer, result.answer, "its answer").to_json()
        return validate(Decision, {"reason": "no reason was given"} | given, "its answer")
    except SettingsError as error:
        return Decision.escalate(f"the formation agent's decision was not valid: {error}")


async def _size(space: Workspace, path: str) -> str:
    content = await space.repository.file_at(space.run.base, path)
    return "not on trunk" if content is None else counted(len(content), "byte")
