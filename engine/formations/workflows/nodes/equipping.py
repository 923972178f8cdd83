"""Running a node's agent with the model, the tools and the session that the node asks for."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from engine.agents.attending import Overseer
from engine.agents.prompt import fence, load_prompt
from engine.agents.runs import FollowOn, run_agent
from engine.agents.sessions import AgentStage
from engine.formations.workflows import walk
from engine.formations.workflows.language.definition import Prompted
from engine.formations.workflows.language.equipment import prompted, thread_of
from engine.formations.workflows.language.templates import TemplateFault, as_text, render
from engine.formations.workflows.nodes.visit import Visit
from engine.gateways.agents import Access, AgentResult, Toolkit
from stores.text import shorten

_RECAP = load_prompt(__file__, "recap.md")
_MOST_RECAP = 20_000


async def run_equipped(
    visit: Visit,
    node: Prompted,
    provider: str,
    stage: AgentStage,
    prompt: str,
    overseer: Overseer | None,
) -> AgentResult:
    usual = visit.space.project.mcp_servers if stage.access is Access.FULL else ()
    names = usual if node.mcp_servers is None else node.mcp_servers
    servers = visit.step.store.agents.current().servers_named(names)
    thread = thread_of(walk.current(visit.run), visit.name)
    stage = replace(
        stage,
        model=render(node.model, visit.scope).strip() or None,
        toolkit=Toolkit(servers, node.allowed_tools, node.denied_tools),
        thread=thread and visit.path.removesuffix(visit.name) + thread,
        node=visit.path,
        branch=visit.branch,
    )
    follow_on = FollowOn(prompt, last=False) if node.session else None
    whole = "\n\n".join([prompt, *_recap(visit, node)])
    return await run_agent(
        visit.space.site,
        provider,
        stage,
        whole,
        visit.label,
        follow_on=follow_on,
        overseer=overseer,
    )


def _recap(visit: Visit, node: Prompted) -> Iterator[str]:
    """For when the session cannot be continued: it is gone, or the provider keeps none."""
    if not node.session or (output := visit.run.frame.outputs.get(node.session)) is None:
        return
    asked = ""
    if node.session != visit.name:
        with suppress(TemplateFault):
            asked = render(prompted(walk.current(visit.run))[node.session].prompt, visit.scope)
    yield _RECAP.render(
        node=node.session,
        asked=shorten(asked.strip(), _MOST_RECAP),
        answer=shorten(output.get("text") or as_text(output), _MOST_RECAP),
        fence=fence(visit.step.key),
    ).strip()
