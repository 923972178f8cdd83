from engine.change.payloads import ExecutionCompleted, GateVerificationCompleted
from engine.change.routing import approve, turn_down
from engine.core import Observer, Outcome, StepContext
from engine.formations.releases.payloads import RELEASE, ReleasePrepared, ReleaseStarted
from engine.formations.releases.published import Tags
from engine.formations.releases.versions import bumped, chosen, objection
from engine.landing.workspace import Workspace
from engine.work.recall import recall
from stores.change_policy import Stage
from stores.text import keep_end


class NameRelease(Observer[GateVerificationCompleted]):
    """Before it lands, so that trunk never names a version that cannot be tagged."""

    name = "Name Release"
    sinks_on = (GateVerificationCompleted,)
    needs_item = True

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return payload.workflow == RELEASE.workflow and payload.next_stage is Stage.CHECK

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        space = await Workspace.of(step)
        started, done = await recall(step, ReleaseStarted), await recall(step, ExecutionCompleted)
        previous, bump, said = started.previous_tag, started.bump, done.execution_output
        tag = chosen(said, bumped(previous, bump), done.changes_detected)
        if tag is None:
            return await turn_down(space, f"the agent named no tag: {keep_end(said, 400)}")
        tags = await Tags.of(space)
        if fault := tags.clash(tag) or objection(tag, previous, bump):
            return await turn_down(space, fault)
        return Outcome(tag, [ReleasePrepared(tag=tag), approve(RELEASE)])
