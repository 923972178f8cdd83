"""What every pane must put up with."""

import pytest
from textual import events

from foundry_tui.widgets.pane import Pane
from tests.foundry_tui.support_seat import seated


@pytest.mark.parametrize("tab", "1234567")
async def test_the_wheel_may_turn_over_any_pane(store, repo, tab):
    async with seated(store) as seat:
        await seat.press(tab)
        panes = seat.screen.query(Pane)
        assert panes
        for pane in panes:
            for turn in (events.MouseScrollDown, events.MouseScrollUp):
                x, y = pane.region.center
                seat.app.post_message(turn(None, x, y, 0, 0, 0, False, False, False))
                await seat.settle()
        assert seat.app.is_running
