"""`agent` and `judge` nodes."""

from typing import cast

from engine.agents.answers import given_answer, without_nulls
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import run_agent
from engine.agents.sessions import AgentStage
from engine.change.pipeline import Feedback
from engine.change.stages.execute import EXECUTION, agent_fault, execution_prompt
from engine.change.stages.review import diff_of
from engine.change.worktree.saving import save_work
from engine.formations.workflows.language import definition
from engine.formations.workflows.language.definition import Agent, Judge, Prompted
from engine.formations.workflows.language.templates import as_text, render
from engine.formations.workflows.nodes.visit import NodeFailed, NodeResult, Visit
from engine.gateways.agents import Access, AgentResult, agent_for
from stores.record import Json
from stores.text import keep_end, shorten, storable
from stores.work.change_policy import Cause

_OBJECTIVE = load_prompt(__file__, "objective.md")
_READING = load_prompt(__file__, "reading.md")
_MOST_TEXT = 100_000
_MOST_FEEDBACK = 8000


async def run_agent_node(visit: Visit, node: Agent) -> NodeResult:
    asked = render(node.prompt, visit.scope)
    if not visit.edits:
        result = await _read(visit, node, asked, "answer")
        text = shorten(storable(result.text), _MOST_TEXT)
        return NodeResult(
            {"ok": True, "text": text, "changed": False}, text or "said nothing", text
        )
    space, provider = visit.space, _provider(visit, node)
    prompt = await execution_prompt(space, _objective(visit, asked), _feedback(visit))
    stage = AgentStage(EXECUTION.name, Access.FULL, node.tier, node.effort)
    result = await run_agent(space.site, provider, stage, prompt, visit.label)
    saved, tree_of = await save_work(space), space.repository.tree_of
    changed = await tree_of(saved.commit) != await tree_of(space.commit)
    if fault := agent_fault(provider, result, changed):
        raise NodeFailed(fault)
    text = shorten(storable(result.text), _MOST_TEXT)
    summary = "made changes" if changed else "changed nothing"
    output = {"ok": True, "text": text, "changed": changed}
    return NodeResult(output, summary, text, asked=asked, account=keep_end(text, 4000))


async def run_judge_node(visit: Visit, node: Judge) -> NodeResult:
    result = await _read(visit, node, render(node.prompt, visit.scope), "judge", node.answer)
    answer = given_answer(result, "the judge")
    if definition.mismatch(node.answer, answer):
        answer = cast(Json, without_nulls(answer))
    if fault := definition.mismatch(node.answer, answer):
        raise NodeFailed(f"the judge's answer does not fit its schema: {shorten(fault, 300)}")
    output = dict.fromkeys(node.answer["properties"]) | {"ok": True} | answer
    return NodeResult(output, as_text(answer), result.text)


async def _read(
    visit: Visit, node: Prompted, asked: str, name: str, schema: Json | None = None
) -> AgentResult:
    space, provider = visit.space, _provider(visit, node)
    diff = (await diff_of(space, visit.label)).text if space.run.has_work else ""
    prompt = _READING.render(
        workflow=visit.run.frame.name,
        run=space.run,
        objective=_objective(visit, asked),
        diff=diff,
        fence=fence(visit.step.key),
    )
    stage = AgentStage(name, Access.READ_ONLY, node.tier, node.effort, schema)
    result = await run_agent(space.site, provider, stage, prompt, visit.label)
    if result.failure:
        raise NodeFailed(agent_fault(provider, result, changed=False))
    return result


def _provider(visit: Visit, node: Prompted) -> str:
    name = render(node.provider, visit.scope).strip().lower() or visit.space.provider
    agent_for(name, visit.step.store.agents.current()).require_installed()
    return name


def _objective(visit: Visit, asked: str) -> str:
    if not asked.strip():
        raise NodeFailed("its prompt is blank. Is a --var missing?")
    base = visit.space.run.base if visit.space.run.has_work else None
    return _OBJECTIVE.render(prompt=asked, guidance=visit.run.guidance, base=base).strip()


def _feedback(visit: Visit) -> Feedback | None:
    """An agent that a loop sends back is shown the output that sent it."""
    frame = visit.run.frame
    if not frame.nodes[visit.name].visits or frame.came_from not in frame.outputs:
        return None
    said = (
        f"{key}: {keep_end(as_text(value), _MOST_FEEDBACK)}"
        for key, value in frame.outputs[frame.came_from].items()
        if value not in ("", None)
    )
    summary = f"The step '{frame.came_from}' sent it back"
    return Feedback(Cause.REVIEW, summary, "\n".join([f"{summary}, with this output:", "", *said]))
