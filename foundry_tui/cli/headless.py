import asyncio
import logging
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress

import click

from engine.control import Store
from engine.control.activity import feed
from engine.control.host.hosting import Host, Role
from engine.control.host.listening import Listening
from engine.control.owner import require_owner
from foundry_tui.cli.base import EXIT_INTERRUPTED, Command, with_store
from foundry_tui.cli.listening import listen_options, server_for
from foundry_tui.cli.output import echo, warn
from foundry_tui.cli.progress import leave_running
from stores import times
from stores.disk import api_keys
from stores.errors import StoreError
from stores.events import Event
from stores.text import one_line


@click.command(cls=Command)
@click.option("--until-idle", is_flag=True, help="Exit when there is nothing left to run.")
@listen_options
@with_store
async def headless(store: Store, until_idle: bool, listening: Listening | None) -> int:
    """Run the engine without a screen. Stopping it leaves agents running for the next one."""
    if until_idle and listening:
        raise click.UsageError("An engine that exits when it is idle cannot --listen.")
    await require_owner(store)
    if not (until_idle or listening) and (address := os.environ.get("FOUNDRYD_LISTEN_ADDR")):
        warn(f"FOUNDRYD_LISTEN_ADDR opens no port here. To serve gRPC, add --listen {address}.")
    return await run_headless(store, Role.UNTIL_IDLE if until_idle else Role.LASTING, listening)


async def run_headless(store: Store, role: Role, listening: Listening | None = None) -> int:
    journal, signalled = _Journal(store), []

    def on_signal(number: int) -> None:
        signalled.append(number)
        host.stop()

    host = Host(store, role, journal.engine_changed)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # Honours nohup.
            loop.add_signal_handler(number, on_signal, number)
    logging.getLogger("engine").addHandler(journal)
    journal.seq = await feed.latest_seq(store)
    following = asyncio.create_task(journal.follow())
    try:
        await host.run(server_for(store.home, listening, journal.write) if listening else None)
    finally:
        following.cancel()
        await asyncio.wait([following])
    await journal.catch_up()
    if signal.SIGHUP in signalled:  # Nobody asked it to stop: its terminal went away.
        await leave_running(store)
    if not journal.has_run and not signalled:
        journal.write("another engine is running on this home")
    return EXIT_INTERRUPTED if signal.SIGINT in signalled else 0


class _Journal(logging.Handler):
    """A line for each event, written by a thread so that a stalled terminal stalls nothing."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.seq = 0
        self.has_run = False
        self._store = store
        self._writer = ThreadPoolExecutor(max_workers=1)

    def engine_changed(self, running: bool) -> None:
        self.has_run = True
        self.write(f"engine {'started' if running else 'stopped'} (pid {os.getpid()})")

    def emit(self, record: logging.LogRecord) -> None:
        self.write(f"warning: {api_keys.masked(record.getMessage())}")

    def write(self, text: str) -> None:
        self._writer.submit(echo, f"{times.now().astimezone():%Y-%m-%d %H:%M:%S} {one_line(text)}")

    async def follow(self) -> None:
        async with aclosing(feed.changes(self._store, prompt=False)) as changes:
            async for _ in changes:
                with suppress(StoreError):
                    await self.catch_up()

    async def catch_up(self) -> None:
        while batch := await feed.events_after(self._store, self.seq):
            self.seq = batch[-1].seq
            for logged in batch:
                if self.has_run and (said := _log_line(logged.event)):
                    self.write(f"{logged.event.project} {logged.filing.item_id or '-'} {said}")


def _log_line(event: Event) -> str | None:
    said = event.payload.get
    if event.event_type == "block_completed":
        return f"{said('block')}: {said('status')}, {said('summary')}"
    if event.event_type == "sentinel_skipped":
        cause = said("reason") or f"{said('count')} missed since {said('at')}"
        return f"sentinel {said('sentinel')} skipped: {cause}"
    if event.event_type.startswith("work_item_"):
        return f"{event.event_type}: {said('state')}, {said('reason')}"
    return f"{event.event_type} {event.id}" if event.causation_id is None else None
