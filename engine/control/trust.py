"""The owner's word that a repository, altered while an agent ran, is as they want it."""

from engine.control.owner import require_owner
from engine.gateways.git import Repository, watch
from stores.store import Store


async def trust_repository(store: Store, name: str) -> list[str]:
    """Returns what had been altered, if anything had."""
    await require_owner(store)
    repository = await Repository.open(store.home, store.registry.read().get(name).path)
    if (alarm := await watch.alarm_of(repository)) is None:
        return []
    watch.trust(repository)
    return [each.describe() for each in alarm.alterations]
