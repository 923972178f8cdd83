import asyncio
import signal
import sys
from contextlib import suppress

import click

from engine.control.host.hosting import Host, Role
from engine.control.work import queue
from foundry_tui import wording
from foundry_tui.cli.base import EXIT_ERROR, EXIT_INTERRUPTED, Command
from foundry_tui.cli.output import bold, dim, echo
from foundry_tui.cli.row_view import state_of
from foundry_tui.demo import agent
from foundry_tui.demo.world import demo_store, seed_demo, submit
from stores.work.items import State


@click.command(cls=Command)
@click.option("--headless", is_flag=True, help="Print the outcome and exit.")
def demo(headless: bool) -> None:
    """See Foundry at work on throwaway repositories. The agent is scripted."""
    on_screen = not headless and sys.stdin.isatty() and sys.stdout.isatty()
    raise click.exceptions.Exit(asyncio.run(_on_screen() if on_screen else _headless()))


async def _on_screen() -> int:
    from foundry_tui.cli.screen import run_screen

    echo(dim("Setting up throwaway repositories and a scripted agent…"))
    # Until the screen takes these signals over, they cancel the demo, which cleans up after it.
    if task := asyncio.current_task():
        for number in (signal.SIGHUP, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        async with demo_store() as store:
            await seed_demo(store)
            return await run_screen(store, demo=True)
    return EXIT_INTERRUPTED


async def _headless() -> int:
    echo(
        dim(
            "Demo: the real engine, git and gates, on throwaway repositories with a scripted agent."
        )
    )
    async with demo_store() as store:
        submitted = await submit(store, [agent.LANDS, agent.IS_PRESERVED])
        await Host(store, Role.UNTIL_IDLE).run()
        details = [await queue.detail(store, item.id) for item in submitted]
    for detail in details:
        item, gates = detail.item, detail.run.gates if detail.run else ()
        echo(f"\n{wording.STATE_MARKS[item.state]} ", bold(f"{item.project}: {item.objective}"))
        for attempt in detail.run.history[1:] if detail.run else ():
            echo(f"  repair  {attempt.summary}; the agent made attempt {attempt.number}")
        echo(f"  gates   {sum(gate.passed for gate in gates)} of {len(gates)} passed")
        echo(f"  review  {item.outcome.verdict}")
        echo("  result  ", state_of(item), f": {item.reason}")
        if item.outcome.preservation_ref:
            echo(f"  branch  {item.outcome.preservation_ref}")
    as_scripted = [detail.item.state for detail in details] == [State.LANDED, State.PRESERVED]
    return 0 if as_scripted else EXIT_ERROR
