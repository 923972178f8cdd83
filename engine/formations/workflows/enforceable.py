"""Whether this home's providers and servers can give a workflow's agents what they ask for."""

from collections.abc import Iterator, Sequence

from engine.formations.workflows.language.checks import Flaw, InvalidWorkflow, WorkflowFault
from engine.formations.workflows.language.definition import Prompted
from engine.formations.workflows.language.equipment import prompted
from engine.formations.workflows.language.reading import read
from engine.formations.workflows.language.templates import TemplateFault, render
from engine.gateways.agents import Toolkit, agent_for
from stores.errors import NotFound
from stores.record import Json
from stores.settings.agents import Agents
from stores.work.workflow_runs import WorkflowFile


def require_enforceable(
    files: Sequence[WorkflowFile], agents: Agents, given: Json, usual: str | None
) -> None:
    """`usual` is the run's own provider. One that cannot be told yet is refused when it runs."""
    faults: list[WorkflowFault] = []
    for file in files:
        parsed = read(file.path, file.text)
        values = parsed.workflow.vars | given if file is files[0] else {}
        known = {"vars": {name: it for name, it in values.items() if it is not None}}
        for name, node in prompted(parsed.workflow).items():
            try:
                provider = render(node.provider, known).strip() or usual
            except TemplateFault:
                provider = None
            edits = parsed.workflow.worktree and node.will_edit(as_branch=False)
            faults += map(parsed.fault, _flaws(name, node, agents, provider, not edits))
    if faults:
        raise InvalidWorkflow(faults)


def _flaws(
    name: str, node: Prompted, agents: Agents, provider: str | None, read_only: bool
) -> Iterator[Flaw]:
    for number, server in enumerate(node.mcp_servers or ()):
        try:
            agents.servers_named([server])
        except NotFound as error:
            yield Flaw(("nodes", name, "mcp_servers", number), str(error))
    if provider is None or provider.lower() not in agents.names():
        return
    for key, toolkit in (
        ("allowed_tools", Toolkit(allowed=node.allowed_tools)),
        ("denied_tools", Toolkit(denied=node.denied_tools)),
    ):
        if why := agent_for(provider, agents).cannot_enforce(toolkit, read_only):
            yield Flaw(("nodes", name, key), why)
