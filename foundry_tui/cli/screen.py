"""Opening the control centre."""

import asyncio

import textual.screen

from engine.control import Store
from engine.control.owner import require_owner
from foundry_tui.app import ControlCentre
from foundry_tui.cli.base import may_start_engine, with_store
from foundry_tui.cli.output import echo
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.terminal import watch_terminal


async def run_screen(store: Store, demo: bool = False) -> int:
    await require_owner(store)
    mode = (
        EngineMode.DEMO if demo else EngineMode.HOST if may_start_engine() else EngineMode.OFFLINE
    )
    # A key's effect comes in two paints, the row and then its detail. At Textual's sixty frames
    # a second, most of its time is spent waiting for the next frame. Idle, no frame is drawn.
    textual.screen.UPDATE_PERIOD = 1 / 240  # type: ignore[misc]
    app = await ControlCentre.on(store, mode)
    watching = asyncio.create_task(watch_terminal(app, app.leave))
    await asyncio.sleep(0)  # Let it take the signals before the screen takes the terminal.
    try:
        await app.run_async()
    finally:
        farewell = await app.app_state.engine.close()
        watching.cancel()
    if farewell:
        echo(farewell)
    return app.return_code or 0


open_screen = with_store(run_screen)
