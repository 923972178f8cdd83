"""Having a model pick one of several things: a router's route, or a fan-out's branch."""

from collections.abc import Mapping
from dataclasses import replace

from engine.agents.prompt import fence, load_prompt
from engine.formations.workflows.language.definition import Judge, MayAskAModel, Prompted
from engine.formations.workflows.language.templates import render
from engine.formations.workflows.nodes.single import run_judge_node
from engine.formations.workflows.nodes.visit import Visit

_CHOICE = load_prompt(__file__, "choice.md")


async def ask_to_choose(
    visit: Visit, node: MayAskAModel, options: Mapping[str, str], *, quoted: bool = False
) -> tuple[str, str]:
    """One of `options`, and why. What describes them is `quoted` if agents wrote it."""
    question = _CHOICE.render(
        prompt=render(node.prompt, visit.scope),
        options=options,
        fence=fence(visit.step.key) if quoted else None,
    )
    properties = {"reason": {"type": "string"}, "choice": {"type": "string", "enum": [*options]}}
    asked_as = {key: getattr(node, key) for key in Prompted.model_fields}
    schema = {"type": "object", "properties": properties, "required": ["choice"]}
    judge = Judge.model_construct(**asked_as, answer=schema).but(prompt="{{ question }}")
    result = await run_judge_node(replace(visit, scope=visit.scope | {"question": question}), judge)
    return result.output["choice"], result.output["reason"] or ""
