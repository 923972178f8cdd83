"""Asking an agent what a campaign should do next."""

from typing import Literal

from engine.agents.answers import NoAnswer, typed_answer
from engine.agents.prompt import load_prompt
from engine.agents.runs import run_agent
from engine.agents.sessions import AgentStage
from engine.change.requests import initiative_section
from engine.formations.campaigns.decision import Decision
from engine.formations.campaigns.evidence import Unmerged, excerpts, run_done_gates
from engine.formations.campaigns.payloads import FormationInputs
from engine.gateways.agents import Access, AgentResult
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
from stores.text import counted, storable

_PROMPT = load_prompt(__file__, "formation.md")


class _Answer(Record):
    reason: str | None = None
    decision: Literal["done", "advance", "escalate"]
    objective: str | None = None
    question: str | None = None
    choices: list[str] | None = None


_STAGE = AgentStage(
    "formation",
    Access.READ_ONLY,
    Tier.BALANCED,
    Effort.MEDIUM,
    _Answer.model_json_schema(),
    retry_pauses=(1, 3),
)


def decisions_of(campaign: Campaign) -> tuple[str, ...]:
    return tuple(ruling(each.question, each.decision) for each in campaign.owner_decisions)


async def form(
    space: Workspace, campaign: Campaign, unmerged: Unmerged | None, briefing: Briefing | None
) -> tuple[Decision, FormationInputs]:
    initiative = initiative_section(briefing)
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
    return _decision_from(await run_agent(space.site, provider, _STAGE, prompt)), inputs


def _decision_from(result: AgentResult) -> Decision:
    who = "the formation agent"
    try:
        given = typed_answer(result, _Answer, who, "decision").to_json()
        where = f"{who}'s decision was not valid"
        return validate(Decision, {"reason": "no reason was given"} | given, where)
    except (NoAnswer, SettingsError) as error:
        return Decision.escalate(str(error))


async def _size(space: Workspace, path: str) -> str:
    content = await space.repository.file_at(space.run.base, path)
    return "not on trunk" if content is None else counted(len(content), "byte")
