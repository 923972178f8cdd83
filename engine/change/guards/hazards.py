"""What waits for the owner and is pushed nowhere: a secret, a huge file, an altered repository."""

from collections.abc import Sequence

from engine.change.guards import sensitive
from engine.change.landing.outcomes import Landing
from engine.change.workspace import Workspace
from engine.core import StepContext
from engine.gateways.git import Repository
from engine.gateways.git.watch import Alarm, Watch, alarm_of, trust
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.work.items import LandBlocked

_ROOM_FOR_A_LIST = 400
_YOURS = ", so it is not pushed and is yours to land"


class RepositoryAltered(FoundryError):
    code = LandBlocked.REPOSITORY_ALTERED


async def tripped(space: Workspace, *, allowed: str | None = None) -> Landing | None:
    """Why the work must wait, if it must. The owner has allowed what the commit `allowed` adds."""
    return await _tripped(space, space.run.base, space.commit, allowed)


async def tripped_by_rebase(space: Workspace, parent: str, rebased: str) -> Landing | None:
    """Hooks and gates have run again since the work was cleared."""

    async def look() -> list[Landing]:
        return list(filter(None, [await _tripped(space, parent, rebased, space.commit)]))

    # Decided once: a restart must not reopen the question halfway through a landing.
    return next(iter(await space.step.journal.once(f"guards-{rebased}", list[Landing], look)), None)


async def _tripped(space: Workspace, base: str, commit: str, allowed: str | None) -> Landing | None:
    alarm = await watch_of(space).check()
    found = await sensitive.added_by(space.repository, base, commit) if commit != base else []
    if found and allowed and allowed != space.run.base:
        seen = await sensitive.added_by(space.repository, space.run.base, allowed)
        fingerprints = {each.fingerprint for each in seen}
        found = [each for each in found if each.fingerprint not in fingerprints]
    notes = [_altered(alarm, space)] if alarm else []
    if found:
        notes.append(f"it adds {_listed([each.description for each in found])}{_YOURS}")
    if not notes:
        return None
    block = found[0].block if found else LandBlocked.REPOSITORY_ALTERED
    return Landing(blocked=block, note="; ".join(notes))


async def altered_repository(space: Workspace) -> str | None:
    alarm = await watch_of(space).check()
    return f"needs review: {_altered(alarm, space)}" if alarm else None


def watch_of(space: Workspace) -> Watch:
    return Watch(space.repository, space.run.worktree)


async def watch_for_setup(space: Workspace) -> None:
    """Trunk's setup command may install what it likes. On earlier work it runs an agent's code."""
    watch = watch_of(space)
    if space.run.continues:
        await watch.begin(space.run.item_id)
    else:
        watch.end()


async def require_unaltered(step: StepContext, project: Project) -> None:
    """Before any work begins. Landing the item that raised the alarm is the owner's trust."""
    if not any(step.home.locks.glob("*.alarm")):  # Saves the ordinary start a git command.
        return
    repository = await Repository.open(step.home, project.path)
    if (alarm := await alarm_of(repository)) is None:
        return
    if landed_by_owner(step) in alarm.suspects:
        trust(repository)
        return
    raise RepositoryAltered(
        f"While {_names(alarm.suspects)} ran, {changes_in(alarm)}. Undo that, or allow it with"
        f" `foundry registry trust {project.name}`. Then resume this work."
    )


def landed_by_owner(step: StepContext) -> str | None:
    """The item on which the owner said `queue land`, if that is what this step is doing."""
    action = step.item.operator_action
    return step.item.resumes if action and action.command == "land" else None


def changes_in(alarm: Alarm) -> str:
    return _listed([each.describe() for each in alarm.alterations])


def _altered(alarm: Alarm, space: Workspace) -> str:
    when = "during the run"
    if others := [each for each in alarm.item_ids if each != space.run.item_id]:
        ours = "it and " * (space.run.item_id in alarm.item_ids)
        when = f"while {ours}{_names(others)} ran"
    return f"the repository was altered {when}: {changes_in(alarm)}{_YOURS}"


def _names(item_ids: Sequence[str]) -> str:
    return " and ".join(each[:11] for each in item_ids)


def _listed(descriptions: Sequence[str]) -> str:
    """As many as fit in an item's reason."""
    shown = list(descriptions[:1])
    for description in descriptions[1:]:
        if len(", ".join([*shown, description])) > _ROOM_FOR_A_LIST:
            return f"{', '.join(shown)} and {len(descriptions) - len(shown)} more"
        shown.append(description)
    return ", ".join(shown)
