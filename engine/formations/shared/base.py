from engine.core import Observer, Outcome, StepContext
from engine.formations.shared.payloads import RunRequested
from engine.landing.workspace import Workspace


class ChooseBase(Observer[RunRequested]):
    """Runs first, so that every later block reads the same commit of trunk."""

    name = "Choose Base"
    needs_item = True

    async def run(self, payload: RunRequested, step: StepContext) -> Outcome:
        project = payload.unregistered or step.store.registry.current().get(step.event.project)
        space = await Workspace.begin(step, project)
        caveat = "" if space.run.base_is_fresh else "; origin is unreachable"
        return Outcome(f"{project.branch} at {space.run.base[:12]}{caveat}", changes=[space.saved])
