"""What the majors lane knows before it decides: its caps, and each project's earlier tries."""

from contextlib import suppress
from functools import partial

from engine.change.worktree.replay import find_preserved
from engine.formations.dependencies.updates.brief import UpdateBrief
from engine.formations.dependencies.updates.majors import MajorCaps, ProjectMajors
from engine.gateways.environment import number_from_environment
from engine.gateways.git import Repository
from stores.database import Tx
from stores.errors import FoundryError, InvalidInput
from stores.store import Store
from stores.work import items
from stores.work.items import ItemFilter, Section, State, WorkItem


def caps_in_force() -> tuple[MajorCaps, str | None]:
    """A cap that cannot be read allows nothing, and does not cost the night its summary."""
    try:
        per_project = number_from_environment(
            "FOUNDRY_MAJOR_TASKS_PER_PROJECT", MajorCaps.per_project
        )
        per_night = number_from_environment("FOUNDRY_MAJOR_TASKS_PER_NIGHT", MajorCaps.per_night)
    except InvalidInput as error:
        return MajorCaps(0, 0), str(error)
    return MajorCaps(int(per_project), int(per_night)), None


async def majors_of(
    store: Store, name: str, brief: UpdateBrief, maintained: bool = True
) -> ProjectMajors:
    history = await store.db.read(partial(upgrade_tasks, project=name)) if brief.majors else []

    def reverted(tx: Tx) -> set[str]:
        sequels = (items.find(tx, item.followed_by) for item in history if item.followed_by)
        return {it.reverts for it in sequels if it and it.reverts and it.state is State.LANDED}

    with_branch = await _with_branch(store, name, history)
    return ProjectMajors(
        name, brief, maintained, history, with_branch, await store.db.read(reverted)
    )


def upgrade_tasks(tx: Tx, project: str) -> list[WorkItem]:
    """Oldest first."""
    only = ItemFilter(project=project, text="upgrade from to")
    found = (item for section in Section for item in items.in_section(tx, section, only))
    return sorted(found, key=lambda item: item.submitted_at)


async def _with_branch(store: Store, name: str, history: list[WorkItem]) -> set[str]:
    unlanded = (it for it in history if it.state is not State.LANDED)
    refs = {it.id: ref for it in unlanded if (ref := it.outcome.preservation_ref)}
    if refs:
        with suppress(FoundryError):  # Its own run has reported a repository that cannot be read.
            path = store.registry.current().get(name).path
            repository = await Repository.open(store.home, path)
            return {
                id_
                for id_, ref in refs.items()
                if await find_preserved(repository, ref, fetch=False)
            }
    return set()
