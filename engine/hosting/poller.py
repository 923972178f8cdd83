"""The one loop that asks forges for news.

Each poll of each project is made when it is first wanted, and so whenever an engine starts. Polls
are no reason to keep an idle engine, though it waits for those that it has begun.
"""

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from engine.gateways.crash_points import crash_scope
from engine.gateways.forges.errors import ForgeUnavailable
from engine.work.polls import Poll
from stores import times
from stores.errors import FoundryError
from stores.settings.registry import Project
from stores.store import Store
from stores.text import one_line

SHORTEST_PAUSE = timedelta(seconds=5)
LONGEST_BACK_OFF = timedelta(minutes=15)
_AT_ONCE = 4

log = logging.getLogger(__name__)


def pause_after(quiet_for: timedelta, failures: int, longest: timedelta) -> timedelta:
    """The longer nothing has happened, the less often it asks. Each failure doubles that."""
    usual = min(max(quiet_for / 4, SHORTEST_PAUSE), longest)
    return min(usual * (1 << min(failures, 10)), max(longest, LONGEST_BACK_OFF))


@dataclass
class _Schedule:
    stirred_at: datetime
    due_at: datetime | None
    """None while it is being asked, unless it has been called for again meanwhile."""
    failures: int = 0
    problem: str | None = None
    """Why the last try failed, unless time will put it right."""
    asking: "asyncio.Task[None] | None" = None

    @property
    def busy(self) -> bool:
        return self.asking is not None and not self.asking.done()


class Poller:
    def __init__(self, store: Store, on_done: Callable[[], None]) -> None:
        self._store = store
        self._on_done = on_done
        self._schedules: dict[tuple[Poll, str], _Schedule] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    @property
    def busy(self) -> bool:
        return any(each.busy for each in self._schedules.values())

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(it.problem for it in self._schedules.values() if it.problem))

    def ask_if_due(
        self, wanted: Iterable[tuple[Poll, Project]], hurried: Collection[str]
    ) -> datetime | None:
        """Starts polls without waiting for them. Returns when the next is due."""
        now = times.now()
        kept = {key: each for key, each in self._schedules.items() if each.busy}
        for poll, project in wanted:
            key = (poll, project.name)
            schedule = kept[key] = self._schedules.get(key) or _Schedule(now, now)
            if project.name in hurried:
                schedule.stirred_at = schedule.due_at = now
            if schedule.due_at and schedule.due_at <= now and not schedule.busy:
                schedule.due_at = None
                schedule.asking = asyncio.create_task(self._ask(poll, project, schedule))
                schedule.asking.add_done_callback(lambda _: self._on_done())
        self._schedules = kept
        return min((it.due_at for it in kept.values() if it.due_at and not it.busy), default=None)

    async def close(self) -> None:
        asking = [each.asking for each in self._schedules.values() if each.asking]
        for task in asking:
            task.cancel()
        await asyncio.gather(*asking, return_exceptions=True)

    async def _ask(self, poll: Poll, project: Project, schedule: _Schedule) -> None:
        until = None
        try:
            async with self._turns:
                with crash_scope(type(poll).__name__):
                    await poll.ask(self._store, project)
        except Exception as error:  # Whatever one forge does, the engine and the others go on.
            if isinstance(error, ForgeUnavailable):
                until = error.until
            else:
                schedule.problem = one_line(f"Could not poll {project.name}: {error}", 400)
            if not schedule.failures:
                unforeseen = not isinstance(error, FoundryError | OSError)
                log.warning("Could not poll %s: %s", project.name, error, exc_info=unforeseen)
            schedule.failures += 1
        else:
            schedule.failures, schedule.problem = 0, None
        now = times.now()
        pause = pause_after(now - schedule.stirred_at, schedule.failures, poll.longest_pause)
        schedule.due_at = until or schedule.due_at or now + pause
