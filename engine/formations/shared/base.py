from engine.core import Observer, Outcome, StepContext
from engine.formations.shared.payloads import RunRequested
from engine.landing.guards import require_unaltered
from engine.landing.workspace import Workspace
from engine.work.providers import provider_for


class ChooseBase(Observer[RunRequested]):
    """Runs first, so that every later block reads the same commit of trunk."""

    name = "Choose Base"
    needs_item = True

    async def run(self, payload: RunRequested, step: StepContext) -> Outcome:
        space = await choose_base(step, payload)
        run = space.run
        caveat = "" if run.base_is_fresh else f"; {run.project.remote_name} is unreachable"
        return Outcome(f"{run.target} at {run.base[:12]}{caveat}", changes=[space.saved])


async def choose_base(step: StepContext, request: RunRequested) -> Workspace:
    """An item that makes several changes begins each one here."""
    project = request.unregistered or step.store.registry.current().get(step.event.project)
    provider = provider_for(project, step.store.agents.current(), request.first_agent)
    if not request.escalates:
        await require_unaltered(step, project)
    space = await Workspace.begin(step, project, request.lands_on)
    return space.but(provider=provider, continues=request.starts_from)
