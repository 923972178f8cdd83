"""Telling that a run's work reached trunk although Foundry did not land it."""

import re

from engine.change.landing.trunk import Trunk
from engine.change.workspace import Workspace
from engine.gateways.git.proofs import prove_held
from stores.dispatch import steps
from stores.work.items import WorkItem

_SAID_BY_THE_GUARD = re.compile(r"needs review: agent (pushed|committed) directly")
_REFLOG_ENTRIES = 100


def has_bypassed(item: WorkItem) -> bool:
    """An item that an earlier version settled has only its reason to say so."""
    return bool(item.outcome.bypassed or _SAID_BY_THE_GUARD.search(item.reason))


async def began_landing(space: Workspace) -> bool:
    """Otherwise a commit on trunk with this item's trailer is the agent's own."""
    ran = await space.step.read(lambda tx: steps.started_in(tx, space.step.chain_id))
    return any(step.irrevocable for step in ran)


async def moved_by_plumbing(space: Workspace) -> str | None:
    """`git update-ref` leaves a reflog entry with no message, as no everyday command does."""
    repository, run = space.repository, space.run
    since = int((space.step.item.started_at or space.step.started_at).timestamp())
    for branch in dict.fromkeys([run.project.branch, run.target]):
        _, log, _ = await repository.git.ask(
            *("log", "--walk-reflogs", f"-{_REFLOG_ENTRIES}", "--date=unix"),
            *("--format=%H %gd %gs", f"refs/heads/{branch}", "--"),
        )
        for commit, when in re.findall(r"(?m)^(\w+) \S+@\{(\d+)\} ?$", log):
            if int(when) >= since and not await repository.contains(run.base, commit):
                return f"needs review: agent committed directly to {branch} ({commit[:12]})"
    return None


async def is_on_trunk_already(space: Workspace) -> bool:
    """A gate or a hook runs the agent's code after the agent's own run has been looked over."""
    tip = await space.repository.branch_tip(space.run.target)
    return bool(
        tip and tip != space.run.base and await space.repository.contains(tip, space.commit)
    )


async def work_on_trunk(space: Workspace, trunk: Trunk) -> str | None:
    """For a run that ends without landing: says so if trunk has its work all the same."""
    repository, base = space.repository, space.run.base
    places = {trunk.branch: trunk.local, f"origin/{trunk.branch}": trunk.remote}
    for name, tip in places.items():
        if tip is None or await repository.contains(base, tip):
            continue
        arrived = {each.commit for each in await repository.commits(base, tip)}
        made = await space.worktree.commits_made() if space.run.worktree.exists() else []
        if arrived.intersection(made) or (await prove_held(repository, tip, space.commit)).holds:
            return f"its work reached {name} ({tip[:12]}) without being landed"
    return await moved_by_plumbing(space)
