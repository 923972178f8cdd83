from engine.formations.formation import Formation
from engine.formations.releases.naming import NameRelease
from engine.formations.releases.payloads import ReleaseRequested
from engine.formations.releases.starting import CutRelease, ExecuteRelease
from engine.formations.releases.tagging import FollowReleaseChange, TagRelease
from engine.formations.releases.watching import WatchPipeline
from engine.work.admission import Ticket, WorkRoot
from stores.work_item import Kind


def ticket_for(request: ReleaseRequested) -> Ticket:
    objective = f"Make a {request.bump} release" if request.bump else "Make a release"
    return Ticket(Kind.RELEASE, objective, agent=request.first_agent)


RELEASES = Formation(
    blocks=[
        ExecuteRelease(),
        CutRelease(),
        NameRelease(),
        FollowReleaseChange(),
        TagRelease(),
        WatchPipeline(),
    ],
    span_openers=[ReleaseRequested],
    work_roots={
        ReleaseRequested: WorkRoot(
            lambda root: ticket_for(ReleaseRequested.model_validate(root.payload))
        )
    },
)
