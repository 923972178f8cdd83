"""The main loop. Whoever runs it holds the home's engine lock."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from engine.core import between_steps
from engine.core.dispatcher import Dispatcher
from engine.core.retry import retry_commit
from engine.core.router import Router
from engine.formations.hooks import WORK_HOOKS
from engine.formations.polls import POLLS
from engine.formations.tasks import red_trunk
from engine.gateways.crash_points import crash_point, crash_scope
from engine.hosting.alerts.notifier import Notifier
from engine.hosting.daily_copy import DailyCopy
from engine.hosting.demand import has_work
from engine.hosting.poller import Poller
from engine.hosting.pool_watch import PoolWatch, allow_many_open_files
from engine.hosting.sentinel_timer import SentinelTimer
from engine.hosting.sweeper import Sweeper
from engine.hosting.trigger_timer import TriggerTimer
from engine.hosting.trunk_watch import TrunkWatch
from engine.work import parking, polls, scheduler
from engine.work.cohorts import Cohorts
from engine.work.conditions import Conditions
from stores import times
from stores.database import Tx
from stores.disk.doorbell import POLL_SECONDS, Doorbell
from stores.disk.event_log import EventLog
from stores.errors import DatabaseLost, StoreError
from stores.hosting import engine_info
from stores.settings.registry import Project
from stores.store import Store
from stores.work import items

_EXPORT_DELAY_SECONDS = 0.5
"""The copy costs a disk sync, so a burst of events shares one."""

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Turn:
    due: list[str]
    to_stop: list[str]
    next_wake: datetime | None
    occupying: set[str]
    red_trunks: list[tuple[str, str | None]]
    to_poll: list[tuple[polls.Poll, Project]]
    to_poll_now: set[str]
    cohorts: Cohorts


async def _unless_stopped(work: Awaitable[T], should_stop: Callable[[], bool]) -> T | None:
    """A write is tried again for as long as the disk is full, which must not outlast a stop."""
    task = asyncio.ensure_future(work)
    try:
        while not task.done():
            await asyncio.wait([task], timeout=POLL_SECONDS)
            if not task.done() and should_stop():
                return None
        return task.result()
    finally:
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)


class Engine:
    def __init__(
        self, store: Store, router: Router, doorbell: Doorbell, timer: SentinelTimer | None
    ) -> None:
        self._store = store
        self._router = router
        self._doorbell = doorbell
        self._sentinel_timer = timer
        self._trigger_timer = TriggerTimer() if timer else None
        self._dispatcher = Dispatcher(store, router, on_chain_idle=doorbell.ring)
        self._notifier = Notifier(store, on_done=doorbell.ring)
        self._sweeper = Sweeper(store, on_room_made=doorbell.ring)
        self._trunk_watch = TrunkWatch(store, on_done=doorbell.ring)
        self._poller = Poller(store, on_done=doorbell.ring)
        self._pool_watch = PoolWatch(on_answer=doorbell.ring)
        self._daily_copy = DailyCopy(store)
        self._event_log = EventLog(store)
        self._cohorts = Cohorts()
        self._export_at: float | None = None
        self._problems: list[str] = []
        self._poll_problems: tuple[str, ...] = ()

    async def run(self, should_stop: Callable[[], bool], until_idle: bool = False) -> None:
        """However it ends, running agents carry on and the next engine adopts them."""
        await self._dispatcher.clear_leftovers()
        await self._notifier.clear_leftovers()
        news, next_wake = True, None
        try:
            await _unless_stopped(retry_commit(self._store, parking.look_again), should_stop)
            while not should_stop():
                self._daily_copy.take_if_due()
                if news or (next_wake and next_wake <= times.now()):
                    next_wake = await _unless_stopped(self._take_turn(), should_stop)
                    if until_idle and await self._is_idle():
                        return
                if self._export_at and self._export_at <= time.monotonic():
                    await self._export()
                left = (next_wake - times.now()).total_seconds() if next_wake else POLL_SECONDS
                news = await self._doorbell.wait(max(0, min(left, POLL_SECONDS)))
        finally:
            await self._notifier.close()
            await self._sweeper.close()
            await self._trunk_watch.close()
            await self._poller.close()
            await self._pool_watch.close()
            with suppress(StoreError):
                await self._dispatcher.close()
            await self._export()
            await self._daily_copy.finish()

    async def _is_idle(self) -> bool:
        if self._dispatcher.busy or self._trunk_watch.busy or self._poller.busy:
            return False
        await self._sweeper.finish()
        if await has_work(self._store):
            return False
        await self._notifier.send_due()  # The last step may have called for an alert.
        return not self._notifier.busy

    async def _take_turn(self) -> datetime | None:
        self._report_broken_settings()
        if self._store.hosts.path.exists():
            allow_many_open_files()
        next_retry = await self._notifier.send_due()
        next_firing = await self._sentinel_timer.fire_due() if self._sentinel_timer else None
        turn = await retry_commit(self._store, self._advance)
        self._cohorts = turn.cohorts
        if turn.due and not self._dispatcher.busy:
            with crash_scope("Scheduler"):
                crash_point("commit: after")
        self._dispatcher.stop(turn.to_stop)
        self._dispatcher.run(turn.due)
        self._sweeper.look()
        self._pool_watch.ask_if_due()
        self._export_at = self._export_at or time.monotonic() + _EXPORT_DELAY_SECONDS
        next_look = self._trunk_watch.look_if_due(turn.red_trunks, turn.occupying)
        next_poll = self._poller.ask_if_due(turn.to_poll, turn.to_poll_now)
        self._report_failing_polls()
        moments = [turn.next_wake, next_firing, next_retry, next_look, next_poll]
        return min(filter(None, moments), default=None)

    def _advance(self, tx: Tx) -> _Turn:
        cohorts, self._cohorts = self._cohorts, Cohorts()  # They come back only if this commits.
        between_steps.close_what_has_ended(tx, self._router)
        conditions = replace(Conditions.of(self._store), why_closed=self._pool_watch.why_closed)
        next_trigger = self._trigger_timer.fire_due(tx, conditions) if self._trigger_timer else None
        look_again = scheduler.schedule(tx, self._router, conditions, WORK_HOOKS, cohorts)
        # Starting an item can end its chain at once, and stranding one can complete a gather.
        between_steps.close_what_has_ended(tx, self._router)
        between_steps.give_up_on_stalled(tx, self._router)
        agenda = between_steps.agenda(tx)
        occupying = items.occupying(tx)
        return _Turn(
            occupying={item.id for item in occupying},
            red_trunks=list(red_trunk.waiting(tx)),
            to_poll=[(poll, it) for poll in POLLS for it in poll.projects(tx, conditions.registry)],
            to_poll_now=polls.take_requests(tx),
            cohorts=cohorts,
            due=agenda.due,
            to_stop=[item.id for item in occupying if item.stop_requested],
            next_wake=min(filter(None, [look_again, next_trigger, agenda.next_wake]), default=None),
        )

    async def _export(self) -> None:
        self._export_at = None
        try:
            await self._event_log.export()
        except DatabaseLost:
            pass  # The main loop meets it too, and ends with it.
        except (OSError, StoreError) as error:  # The next try catches up.
            log.warning("Could not export events: %s", error)

    def _report_broken_settings(self) -> None:
        problems = self._store.settings_problems()
        for problem in set(problems) - set(self._problems):
            held = Conditions.of(self._store).unreadable
            effect = "No agent starts for now" if held else "The last good settings stay in force"
            log.warning("%s. %s.", problem.rstrip("."), effect)
        self._problems = problems

    def _report_failing_polls(self) -> None:
        if (problems := self._poller.problems) != self._poll_problems:
            with suppress(OSError):  # The next turn tries again.
                engine_info.report(self._store.home, problems)
                self._poll_problems = problems
