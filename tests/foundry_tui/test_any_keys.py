"""No run of keys, at any size of terminal, ends the control centre."""

import random

from tests.foundry_tui.support_campaigns import set_up_campaigns
from tests.foundry_tui.support_morning import set_up_morning
from tests.foundry_tui.support_seat import seated

# Every key but those that quit, or lend the terminal to another program.
KEYS = [
    *"abcdefghjklnoprstuvwxyzDGJKNVX/?[]{}+-1234567",
    *("escape", "enter", "tab", "j") * 4,
    *("space", "shift+tab", "left", "right", "pagedown", "pageup", "backspace"),
]
SIZES = [(120, 36), (80, 24), (50, 24), (20, 6), (200, 60), (3, 2)]


async def test_it_survives_any_keys(store):
    await set_up_morning(store)
    await set_up_campaigns(store)
    chance = random.Random(3)
    async with seated(store) as seat:
        for _ in range(12):
            await seat.pilot.resize_terminal(*chance.choice(SIZES))
            await seat.press(*chance.choices(KEYS, k=15), "escape")
        assert seat.app.return_code is None
