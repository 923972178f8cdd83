"""Whether work that has passed its checks may go to trunk without its owner."""

from collections.abc import Sequence

from engine.change.gate_file import gates_at, trunk_gates
from engine.change.gates import weakened, with_verifier
from engine.change.guards import bypass, hazards
from engine.change.landing.outcomes import Landing
from engine.change.workspace import Workspace
from stores.settings.gates import GATES_FILE, Gate
from stores.settings.registry import LandingMode
from stores.work.items import LandBlocked


async def withheld(space: Workspace, *, asked: bool = False) -> Landing | None:
    """What becomes of it instead, if it may not. `asked` is the owner's `--no-land`."""
    if tripped := await hazards.tripped(space):
        return tripped
    if await bypass.is_on_trunk_already(space):
        note = f"{space.run.target} was moved to this work, which is yours to accept or undo"
        return Landing(blocked=LandBlocked.REPOSITORY_ALTERED, note=note)
    return await _by_its_gates(space, asked or space.project.landing is LandingMode.ASK)


async def weakened_by_repair(space: Workspace) -> Landing | None:
    """The owner approved the gates file as it was before an agent came back to the work."""
    repository, run = space.repository, space.run
    if not run.retries or GATES_FILE not in await repository.changed_paths(
        str(run.start), space.commit
    ):
        return None
    return await _by_its_gates(space, asked=False)


async def _by_its_gates(space: Workspace, asked: bool) -> Landing | None:
    of_trunk = await trunk_gates(space.repository, space.run.base)
    of_change = await gates_at(space.repository, space.commit, "in this change")
    if not any(gate.required for gate in of_trunk):  # A verifier vouches for it instead.
        of_trunk, of_change = with_verifier(space, of_trunk), with_verifier(space, of_change)
    return left_to_owner(asked, of_trunk, of_change)


def left_to_owner(
    asked: bool, of_trunk: Sequence[Gate], of_change: Sequence[Gate]
) -> Landing | None:
    if not any(gate.required for gate in of_trunk):
        note = f"trunk has no required gate in {GATES_FILE} to vouch for it, so it is yours to land"
        return Landing(blocked=LandBlocked.NO_REQUIRED_GATE, note=note)
    # It passed them this once, but every later change would land without them.
    if names := ", ".join(weakened(of_trunk, of_change)):
        note = f"it drops or alters the required gate {names}, so it is yours to land"
        return Landing(blocked=LandBlocked.GATES_WEAKENED, note=note)
    if asked:
        return Landing(blocked=LandBlocked.AWAITING_OWNER, note="checked, and yours to land")
    return None
