"""What is the same on every screen: the header, help, the palette, themes and alerts."""

import subprocess
import sys
import time
from itertools import count

from textual import timer

from engine.control.host.engines import engine_status
from engine.control.host.hosting import Host
from foundry_tui.embedded_engine import EngineMode
from foundry_tui.keys import keys_of
from foundry_tui.screens.dialogs.pacing import PacingDialog
from stores.work.items import State
from tests.foundry_tui.support_ledger import add, work_item
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually


async def test_a_broken_settings_file_is_named_until_it_is_fixed(store, repo):
    async with seated(store) as seat:
        await seat.press("3")
        good = store.home.registry.read_text()
        store.home.registry.write_text('{"projects": [],}')
        await seat.sees("! registry.json", "line 1", "Projects 1")
        store.home.registry.write_text(good)
        await eventually(lambda: "registry.json" not in seat.text())


async def test_every_screen_opens_with_no_readable_settings(store):
    store.home.create()
    for file in store.settings:
        file.path.write_text("{")
    async with seated(store, EngineMode.HOST) as seat:
        await seat.press("n", "2", "N", "3", "4", "7", "p", "+", "escape", "1")
        await seat.sees("engine here", "! agents.json", "! pacing.json")


async def test_an_engine_crash_is_shown_and_logged(store, monkeypatch):
    async def crash(_):
        raise RuntimeError("out of cheese")

    monkeypatch.setattr(Host, "run", crash)
    async with seated(store, EngineMode.HOST) as seat:
        await seat.sees("engine crashed", "out of cheese")
        await seat.is_told("out of cheese")
    assert "Traceback" in store.home.engine_log.read_text()


async def test_offline_starts_no_engine_even_on_leaving(store, world, repo):
    item = world.submit("--offline")
    async with seated(store, EngineMode.OFFLINE) as seat:
        await seat.sees("engine offline")
        farewell = await seat.app.app_state.engine.close()
    assert farewell == "Left 1 queued item waiting, with no engine running."
    assert (engine_status(store), world.item(item)["state"]) == (None, "queued")


async def test_only_what_starts_to_need_you_rings(store, monkeypatch):
    await add(store, work_item("Old", State.FAILED, reason="Known already"))
    rings = []
    async with seated(store) as seat:
        monkeypatch.setattr(seat.app, "bell", lambda: rings.append(1))
        await seat.press("4")
        await add(store, work_item("New", State.NEEDS_DECISION, reason="Which way?"))
        await seat.is_told("“New” needs you: Which way?")
        await seat.sees("2 for you")
        await seat.settle()
    assert rings == [1]


async def test_help_lists_every_key_and_each_has_an_action(store):
    await add(store, work_item("Job", State.FAILED))
    async with seated(store, size=(120, 90)) as seat:
        for way_there in ("1", "enter", "2", "3", "4", "7"):
            await seat.press(way_there)
            keys = keys_of(seat.screen)
            await seat.press("?")
            shown = seat.text()
            for key in keys:
                assert key.binding.description in shown
                assert hasattr(key.owner, f"action_{key.binding.action.partition('(')[0]}")
            await seat.press("escape")


async def test_the_palette_runs_commands_and_the_theme_is_remembered(store):
    async def pick(words, label):
        await seat.press(*words)
        await seat.is_offered_first(label)
        await seat.press("enter")

    async with seated(store) as seat:
        await seat.press(":")
        await pick("pacing", "Pacing")
        await eventually(lambda: isinstance(seat.screen, PacingDialog))
        await seat.press("escape", "ctrl+t")
        await pick("foundry-li", "foundry-light")
        await eventually(lambda: seat.app.theme == "foundry-light")
    async with seated(store) as seat:
        assert seat.app.theme == "foundry-light"


async def test_a_new_theme_reaches_the_tabs_that_are_out_of_view(store):
    async def colours(*tabs):
        found = []
        for tab in tabs:
            await seat.press(tab)
            found.append([*map(list, seat.screen._compositor.render_strips()[2:])])
        return found

    async with seated(store) as seat:
        await seat.press("7", "1")
        seat.app.theme = "foundry-light"
        await eventually(lambda: seat.screen.styles.background.brightness > 0.5)
        changed = await colours("7", "6", "1")
    async with seated(store) as seat:
        assert await colours("7", "6", "1") == changed


def test_commands_do_not_import_textual():
    probe = "import sys, foundry_tui.cli.root, foundry_tui.cli.demo; exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


async def test_the_screen_is_painted_although_the_process_was_held_up_as_it_changed(
    store, monkeypatch
):
    """Textual drops a timer that is due before it has started, as on a busy machine."""
    lost = count(step=0.002)
    monkeypatch.setattr(timer._time, "get_time", lambda: time.monotonic() + next(lost))
    async with seated(store) as seat:
        await seat.press("3")
        await seat.sees("Projects")
        assert seat.app._batch_count == 0
