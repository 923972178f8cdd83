"""Opening the control centre."""

import asyncio
from collections.abc import Callable

import textual.screen
from textual.app import App

from engine.control import Store
from engine.control.owner import require_owner
from foundry_tui.app import ControlCentre
from foundry_tui.cli.base import may_start_engine, with_store
from foundry_tui.cli.output import echo
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.terminal import watch_terminal


async def run_screen(store: Store, demo: bool = False) -> int:
    mode = (
        EngineMode.DEMO if demo else EngineMode.HOST if may_start_engine() else EngineMode.OFFLINE
    )
    # A key's effect comes in two paints, the row and then its detail. At Textual's sixty frames
    # a second, most of its time is spent waiting for the next frame. Idle, no frame is drawn.
    textual.screen.UPDATE_PERIOD = 1 / 240  # type: ignore[misc]
    if await store.db.loss() and not await _offer_to_restore(store):
        return 0
    while True:
        await require_owner(store)  # It raises the loss too, if the offer was declined.
        app = await ControlCentre.on(store, mode)
        try:
            await _show(app, app.leave)
        finally:
            farewell = await app.app_state.engine.close()
        if not (app.left_to_restore and await _offer_to_restore(store)):
            break
    if farewell:
        echo(farewell)
    return app.return_code or 0


async def _offer_to_restore(store: Store) -> bool:
    """Returns whether the owner is still there."""
    from foundry_tui.screens.dialogs.recovery import Recovery  # Slow to import.

    app = Recovery(store, await store.db.loss())
    await _show(app, app.leave)
    return not app.told_to_leave


async def _show(app: App[None], leave: Callable[[], object]) -> None:
    watching = asyncio.create_task(watch_terminal(app, leave))
    await asyncio.sleep(0)  # Let it take the signals before the screen takes the terminal.
    try:
        await app.run_async()
    finally:
        watching.cancel()


open_screen = with_store(run_screen)
