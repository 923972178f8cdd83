from engine.core import Observer, Outcome, StepContext
from engine.formations.changes.payloads import ChangeVerified
from engine.formations.changes.retrying import turn_down
from engine.formations.releases.payloads import ReleasePrepared, ReleaseStarted
from engine.formations.releases.published import Tags
from engine.formations.releases.versions import bumped, chosen, objection
from engine.formations.shared.payloads import (
    RELEASE,
    ExecutionCompleted,
    GateVerificationCompleted,
)
from engine.formations.shared.recall import recall
from engine.landing.workspace import Workspace
from stores.text import keep_end


class NameRelease(Observer[GateVerificationCompleted]):
    """Before it lands, so that trunk never names a version that cannot be tagged."""

    name = "Name Release"
    sinks_on = (GateVerificationCompleted,)
    needs_item = True

    def accepts(self, payload: GateVerificationCompleted) -> bool:
        return payload.workflow == RELEASE and payload.required_passed

    async def run(self, payload: GateVerificationCompleted, step: StepContext) -> Outcome:
        started, done = await recall(step, ReleaseStarted), await recall(step, ExecutionCompleted)
        previous, bump, said = started.previous_tag, started.bump, done.execution_output
        tag = chosen(said, bumped(previous, bump), done.changes_detected)
        if tag is None:
            return await turn_down(step, RELEASE, f"the agent named no tag: {keep_end(said, 400)}")
        tags = await Tags.of(await Workspace.of(step))
        if fault := tags.clash(tag) or objection(tag, previous, bump):
            return await turn_down(step, RELEASE, fault)
        return Outcome(tag, [ReleasePrepared(tag=tag), ChangeVerified(workflow=RELEASE)])
