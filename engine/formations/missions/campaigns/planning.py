"""Asking an agent what a campaign should do next.

It is shown the done gates on trunk, and the work that has not reached trunk. Settings and output
call this stage `formation`, as released.
"""

import re
from dataclasses import dataclass
from functools import partial
from typing import Literal

from engine.agents.answers import NoAnswer, typed_answer
from engine.agents.prompt import load_prompt
from engine.agents.runs import run_agent
from engine.agents.sessions import AgentStage
from engine.change.gates import check
from engine.change.requests import initiative_section
from engine.change.workspace import Workspace
from engine.change.worktree.replay import find_preserved
from engine.change.worktree.setup import open_worktree, set_up
from engine.formations.missions.campaigns.decision import Decision
from engine.formations.missions.campaigns.payloads import PlanningInputs
from engine.gateways.agents import Access, AgentResult
from engine.gateways.git import Commit, GitError
from engine.work.providers import provider_for
from engine.work.transitions import ruling
from stores.database import Tx
from stores.errors import SettingsError
from stores.missions.campaigns import Campaign
from stores.missions.initiatives import Briefing
from stores.record import Record
from stores.settings.agents import Effort, Tier
from stores.settings.document import validate
from stores.settings.gates import Gate
from stores.text import counted, keep_end, storable
from stores.work import items
from stores.work.items import State, WorkItem
from stores.work.runs import GateResult

_BYTES_A_GATE = 512
_BYTES_OF_GATES = 2048
_PROMPT = load_prompt(__file__, "planning.md")


@dataclass(frozen=True)
class Unmerged:
    ref: str
    settled_by: WorkItem | None = None
    """Set if the owner closed it or trunk has it, in which case it is no longer owed."""
    commits: tuple[Commit, ...] = ()
    paths: tuple[str, ...] = ()


async def run_done_gates(space: Workspace, campaign: Campaign) -> tuple[GateResult, ...]:
    """A gate whose artifact is missing fails unrun: a runner may pass a test that is not there."""
    runnable, results = [], {}
    declared = [evidence for evidence in campaign.done_evidence if evidence.command]
    for number, evidence in enumerate(declared, start=1):
        gate = Gate(
            name=f"done {number}", command=str(evidence.command), required=evidence.is_required
        )
        resolve = partial(space.repository.git.read, "ls-tree", space.run.base, "--")
        if missing := [path for path in evidence.artifacts if not await resolve(path.rstrip("/"))]:
            output = f"missing on trunk: {', '.join(missing)}"
            results[gate.name] = GateResult(
                **gate.to_json(), passed=False, output=output, exit_code=1
            )
        else:
            runnable.append(gate)
    if runnable:
        space = await set_up(space, space.project.setup_command)
        results |= {
            each.name: each for each in await check(space, runnable, space.run.base, "done")
        }
    return tuple(results[f"done {number}"] for number in range(1, len(declared) + 1))


def excerpts(results: tuple[GateResult, ...]) -> dict[str, str]:
    """The end of each section of each failure, so that noisy stderr cannot hide stdout."""
    failed = [result for result in results if not result.passed]
    room = min(_BYTES_A_GATE, _BYTES_OF_GATES // max(len(failed), 1))
    shortened = {}
    for result in failed:
        sections = re.split(r"\n(?=--- .* ---)", result.output)
        share = max(room // len(sections), 2)
        shortened[result.name] = "\n".join(keep_end(section, share) for section in sections)
    return shortened


async def unmerged_work(space: Workspace, campaign: Campaign) -> Unmerged | None:
    ref, repository, base = campaign.unmerged_ref, space.repository, space.run.base
    if ref is None:
        return None
    if settled := await space.step.read(partial(_settled_elsewhere, ref=ref)):
        return Unmerged(ref, settled)
    try:
        tip = await find_preserved(repository, ref, fetch=True)
    except GitError:
        tip = None
    fork = tip and await repository.merge_base(base, tip)
    if not tip or not fork:
        return None
    paths = map(storable, await repository.changed_paths(fork, tip))
    return Unmerged(ref, None, tuple(await repository.commits(base, tip)), tuple(paths))


def _settled_elsewhere(tx: Tx, ref: str) -> WorkItem | None:
    for item in items.with_branch(tx, ref):
        closed = item.operator_action is not None and item.operator_action.command == "close"
        if closed or item.state is State.LANDED:
            return item
    return None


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


async def plan_next(
    space: Workspace, campaign: Campaign, unmerged: Unmerged | None, briefing: Briefing | None
) -> tuple[Decision, PlanningInputs]:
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
        return Decision.escalate(reason), PlanningInputs(gate_results=gates)
    provider = provider_for(
        space.project, space.step.store.agents.current(), campaign.provider_of("formation")
    )
    inputs = PlanningInputs(prompt=prompt, agent_provider=provider, gate_results=gates)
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
