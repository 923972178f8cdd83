"""What formation is shown: the done gates on trunk, and the work that has not reached it."""

import re
from dataclasses import dataclass
from functools import partial

from engine.gateways.git import Commit, GitError
from engine.landing.checking import check
from engine.landing.provisions import provide
from engine.landing.replay import find_preserved
from engine.landing.workspace import Workspace
from stores import items
from stores.campaign import Campaign
from stores.database import Tx
from stores.runs import GateResult
from stores.settings.gates import Gate
from stores.text import keep_end, storable
from stores.work_item import State, WorkItem

_BYTES_A_GATE = 512
_BYTES_OF_GATES = 2048


@dataclass(frozen=True)
class Unmerged:
    ref: str
    settled_by: WorkItem | None = None
    """Set if the owner closed it or trunk has it, in which case it is no longer owed."""
    commits: tuple[Commit, ...] = ()
    paths: tuple[str, ...] = ()


async def run_done_gates(space: Workspace, campaign: Campaign) -> tuple[GateResult, ...]:
    """A gate whose artifact is missing fails unrun: a runner may pass a test that is not there."""
    runnable, results = [], {}
    declared = [evidence for evidence in campaign.done_evidence if evidence.command]
    for number, evidence in enumerate(declared, start=1):
        gate = Gate(
            name=f"done {number}", command=str(evidence.command), required=evidence.is_required
        )
        resolve = partial(space.repository.git.read, "ls-tree", space.run.base, "--")
        if missing := [path for path in evidence.artifacts if not await resolve(path.rstrip("/"))]:
            output = f"missing on trunk: {', '.join(missing)}"
            results[gate.name] = GateResult(
                **gate.to_json(), passed=False, output=output, exit_code=1
            )
        else:
            runnable.append(gate)
    if runnable:
        space = await provide(space, space.project.setup_command)
        results |= {
            each.name: each for each in await check(space, runnable, space.run.base, "done")
        }
    return tuple(results[f"done {number}"] for number in range(1, len(declared) + 1))


def excerpts(results: tuple[GateResult, ...]) -> dict[str, str]:
    """The end of each section of each failure, so that noisy stderr cannot hide stdout."""
    failed = [result for result in results if not result.passed]
    room = min(_BYTES_A_GATE, _BYTES_OF_GATES // max(len(failed), 1))
    shortened = {}
    for result in failed:
        sections = re.split(r"\n(?=--- .* ---)", result.output)
        share = max(room // len(sections), 2)
        shortened[result.name] = "\n".join(keep_end(section, share) for section in sections)
    return shortened


async def unmerged_work(space: Workspace, campaign: Campaign) -> Unmerged | None:
    ref, repository, base = campaign.unmerged_ref, space.repository, space.run.base
    if ref is None:
        return None
    if settled := await space.step.read(partial(_settled_elsewhere, ref=ref)):
        return Unmerged(ref, settled)
    try:
        tip = await find_preserved(repository, ref, fetch=True)
    except GitError:
        tip = None
    fork = tip and await repository.merge_base(base, tip)
    if not tip or not fork:
        return None
    paths = map(storable, await repository.changed_paths(fork, tip))
    return Unmerged(ref, None, tuple(await repository.commits(base, tip)), tuple(paths))


def _settled_elsewhere(tx: Tx, ref: str) -> WorkItem | None:
    for item in items.with_branch(tx, ref):
        closed = item.operator_action is not None and item.operator_action.command == "close"
        if closed or item.state is State.LANDED:
            return item
    return None
