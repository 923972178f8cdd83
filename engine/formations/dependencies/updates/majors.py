"""The majors lane: which major upgrades become tasks tonight, and why the rest do not. Pure."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from engine.formations.dependencies.updates.brief import Update, UpdateBrief
from engine.gateways.ecosystems.names import canonical
from stores.settings.registry import UpdatePolicy
from stores.work.items import LandBlocked, State, WorkItem

_OBJECTIVE = "Upgrade {} from {} to {} in {}: adapt call sites, keep all gates green"
_ASKS_FOR = re.compile(r"Upgrade (\S+) from \S+ to (\S+) in ")
# Preserved for any other reason, the work is finished and another agent run would add nothing.
_NEEDS_MORE_WORK = (
    None,
    LandBlocked.TRUNK_MOVED_CONFLICT,
    LandBlocked.TRUNK_MOVED_GATES_FAILED,
    LandBlocked.STALE_BASE_CONFLICT,
    LandBlocked.STALE_BASE_GATES_FAILED,
)


class UpgradeStatus(StrEnum):
    DISPATCH = "dispatch"
    PROPOSED = "proposed"
    DEFERRED = "deferred"
    DEDUPED = "deduped"
    OVERFLOW = "overflow"

    def told(self, started: bool) -> str:
        """`started` is whether the lane's decisions are being acted on."""
        if self is UpgradeStatus.DISPATCH:
            return "dispatched" if started else "would dispatch"
        return self.value


class Upgrade(Update):
    project: str
    objective: str
    command: str
    status: UpgradeStatus
    reason: str | None = None
    resumes: str | None = None
    """The preserved item that it takes up."""

    def withheld(self, status: UpgradeStatus, reason: str) -> "Upgrade":
        return self.but(status=status, reason=reason, resumes=None)

    def is_tried_by(self, item: WorkItem) -> bool:
        """By its objective, so a task that the owner typed counts too."""
        asked = _ASKS_FOR.match(item.objective)
        if asked is None or (item.project, asked[2]) != (self.project, self.new):
            return False
        return canonical(self.ecosystem, asked[1]) == canonical(self.ecosystem, self.package)


@dataclass(frozen=True)
class MajorCaps:
    per_project: int = 2
    per_night: int = 6


@dataclass(frozen=True)
class ProjectMajors:
    """One project, as the lane finds it."""

    project: str
    brief: UpdateBrief
    maintained: bool
    history: Sequence[WorkItem] = ()
    """Its upgrade tasks, oldest first."""
    with_branch: Collection[str] = ()
    """The ids of those whose preserved work still exists."""
    reverted: Collection[str] = ()


def task_for(project: str, package: str, old: str, new: str) -> tuple[str, str]:
    """The objective, and the command that queues it."""
    objective = _OBJECTIVE.format(package, old, new, project)
    return objective, shlex.join(["foundry", "task", project, objective])


def plan(projects: Iterable[ProjectMajors], caps: MajorCaps) -> list[Upgrade]:
    upgrades = [_consider(each, update) for each in projects for update in each.brief.majors]
    upgrades.sort(key=lambda it: (not it.security, it.project, it.package, it.manifest))
    planned: list[Upgrade] = []
    for upgrade in upgrades:
        started = [it for it in planned if it.status is UpgradeStatus.DISPATCH]
        wants_to_start = upgrade.status is UpgradeStatus.DISPATCH
        planned.append(_within_caps(upgrade, started, caps) if wants_to_start else upgrade)
    return planned


def tally(upgrades: Iterable[Upgrade], *, started: bool) -> str:
    counts = Counter(upgrade.status for upgrade in upgrades)
    return ", ".join(f"{counts[it]} {it.told(started)}" for it in UpgradeStatus if counts[it])


def _consider(history: ProjectMajors, update: Update) -> Upgrade:
    objective, command = task_for(history.project, update.package, update.old, update.new)
    upgrade = Upgrade(
        **dict(update),
        project=history.project,
        objective=objective,
        command=command,
        status=UpgradeStatus.DISPATCH,
    )
    tries = list(filter(upgrade.is_tried_by, history.history))
    policy = history.brief.policy
    if live := next((item for item in tries if item.state.is_live), None):
        return upgrade.withheld(UpgradeStatus.DEDUPED, f"{live.id} is {live.state}")
    # A continuation that came to nothing leaves the item that it took up to decide.
    deciding = [it for it in tries if not (it.resumes and _came_to_nothing(it, history))]
    upgrade = _after(upgrade, deciding[-1], history) if deciding else upgrade
    if upgrade.status is not UpgradeStatus.DISPATCH:
        return upgrade
    if policy is not UpdatePolicy.MAJOR and not update.security:
        return upgrade.withheld(UpgradeStatus.PROPOSED, f"the policy is {policy}")
    if not history.maintained:
        return upgrade.withheld(UpgradeStatus.DEFERRED, "maintenance did not succeed")
    return upgrade


def _came_to_nothing(item: WorkItem, history: ProjectMajors) -> bool:
    never_began = item.state is State.CANCELLED and item.id not in history.with_branch
    return never_began or item.state is State.FAILED


def _after(upgrade: Upgrade, last: WorkItem, history: ProjectMajors) -> Upgrade:
    """Unfinished work is taken up again. Whatever waits on the owner, or they refused, is not."""
    has_branch, outcome = last.id in history.with_branch, last.outcome
    finished = last.state is State.PRESERVED and outcome.land_blocked not in _NEEDS_MORE_WORK
    if last.id in history.reverted:
        status, why = UpgradeStatus.DEDUPED, "landed it, and was reverted"
    elif finished or last.state is State.NEEDS_DECISION:
        status, why = UpgradeStatus.DEDUPED, "waits for you"
    elif last.state is State.PRESERVED and has_branch:
        return upgrade.but(resumes=last.id, reason=f"resumes {last.id}")
    elif last.state is State.PRESERVED:
        status, why = UpgradeStatus.DEFERRED, "cannot be resumed, as its branch is gone; close it"
    elif has_branch and last.state is not State.LANDED:
        status, why = UpgradeStatus.DEDUPED, f"is {last.state}, and left {outcome.preservation_ref}"
    else:
        return upgrade
    return upgrade.withheld(status, f"{last.id} {why}")


def _within_caps(upgrade: Upgrade, started: Sequence[Upgrade], caps: MajorCaps) -> Upgrade:
    own = [it for it in started if it.project == upgrade.project]
    if any((it.package, it.new) == (upgrade.package, upgrade.new) for it in own):
        status, why = UpgradeStatus.DEDUPED, "tonight's task for another manifest covers it"
    elif len(own) >= caps.per_project:
        status = UpgradeStatus.OVERFLOW
        why = f"FOUNDRY_MAJOR_TASKS_PER_PROJECT is {caps.per_project}"
    elif len(started) >= caps.per_night:
        status, why = UpgradeStatus.OVERFLOW, f"FOUNDRY_MAJOR_TASKS_PER_NIGHT is {caps.per_night}"
    else:
        return upgrade
    return upgrade.withheld(status, why)
