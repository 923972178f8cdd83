"""How every screen looks. Accept a change with `pytest --snapshot-update`, and look at it."""

import time

import pytest
from pytest_textual_snapshot import SVGImageExtension, normalize_svg

from tests.foundry_tui.support_campaigns import set_up_campaigns
from tests.foundry_tui.support_merge_queue import set_up_merge_queue
from tests.foundry_tui.support_morning import freeze, set_up_morning
from tests.foundry_tui.support_pieces import set_up_pieces
from tests.foundry_tui.support_schedule import set_up_night
from tests.foundry_tui.support_seat import seated

# Each picture, and the keys that lead to it from the one before.
TOUR = {
    "work": [],
    "answer": ["a", "2"],
    "new-task": ["escape", "n"],
    "help": ["escape", "?"],
    "confirm": ["escape", "j", "l"],
    "summary": ["escape", "enter"],
    "diff": ["d"],
    "gates": ["tab"],
    "review": ["tab"],
    "events": ["tab"],
    "running": ["escape", "j"],
    "transcript": ["enter"],
    "projects": ["3"],
    "edit-project": ["e"],
    "traces": ["escape", "4", "j", "enter"],
    "stream": ["e"],
    "pacing": ["1", "p", "j", "space"],
}
NARROW = {
    "work": [],
    "detail": ["tab"],
    "answer": ["a", "1"],
    "diff": ["escape", "tab", "j", "d"],
    "projects": ["3"],
    "traces": ["4", "j", "enter"],
}
EMPTY = {"welcome": [], "scan": ["S"], "missions": ["escape", "2"], "spend": ["7"]}
CAMPAIGNS = {
    "escalation": [],
    "answer": ["a", "2"],
    "outage": ["escape", "j"],
    "outage-answer": ["a"],
    "missions": ["escape", "k", "enter"],
    "detail": ["shift+tab", "G"],
    "new-campaign": ["N"],
    "spend": ["escape", "7"],
    "stats": ["s"],
}
PIECES = {
    "work": [],
    "over-a-defect": ["l"],
    "history": ["escape", "enter", "G"],
    "earlier-attempt": [",", ","],
    "setback": ["escape", "j"],
    "repairing": ["j", "j", "j"],
    "reverted": ["j"],
}
NIGHT = {"schedule": ["5"], "run-now": ["r"], "reports": ["escape", "6"], "reading": ["enter"]}


@pytest.fixture(autouse=True)
def frozen(throwaway_home):
    with pytest.MonkeyPatch.context() as patch:
        freeze(patch)
        yield
    time.tzset()


async def once_still(seat):
    """A change of size or of focus can set off one more load."""
    before = None
    while before != (before := normalize_svg(seat.app.export_screenshot(simplify=True))):
        await seat.settle()
    return before


@pytest.fixture
def changed_pictures(store, snapshot):
    async def tour(stops, size):
        changed = []
        async with seated(store, size=size) as seat:
            for name, keys in stops.items():
                await seat.press(*keys)
                picture = await once_still(seat)
                if picture != snapshot(name=name, extension_class=SVGImageExtension):
                    changed.append(f"{name}:\n{seat.text()}")
        return "\n".join(changed)

    return tour


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
async def test_every_screen(store, changed_pictures, size):
    await set_up_morning(store)
    assert not await changed_pictures(TOUR, size)


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
async def test_pieces_of_work(store, changed_pictures, size):
    await set_up_pieces(store)
    assert not await changed_pictures(PIECES, size)


async def test_one_pane_at_a_time(store, changed_pictures):
    await set_up_morning(store)
    assert not await changed_pictures(NARROW, (50, 24))


@pytest.mark.parametrize("size", [(120, 36), (80, 24), (50, 24)], ids=["120x36", "80x24", "50x24"])
async def test_campaigns_and_spend(store, changed_pictures, size):
    await set_up_morning(store)
    await set_up_campaigns(store)
    assert not await changed_pictures(CAMPAIGNS, size)


@pytest.mark.parametrize("size", [(120, 36), (80, 24), (50, 24)], ids=["120x36", "80x24", "50x24"])
async def test_schedule_and_reports(store, changed_pictures, size):
    await set_up_night(store)
    assert not await changed_pictures(NIGHT, size)


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
async def test_a_merge_queue(store, changed_pictures, size):
    await set_up_merge_queue(store)
    assert not await changed_pictures({"fell-out": [], "queued": ["j", "j", "j"]}, size)


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("COLORFGBG", "0;15")])
async def test_other_terminals(store, changed_pictures, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    await set_up_morning(store)
    assert not await changed_pictures({"work": [], "diff": ["j", "d"]}, (80, 24))


@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
async def test_an_empty_home(store, changed_pictures, size):
    store.home.create()
    store.home.pacing.write_text('{"max_running": 0}')
    assert not await changed_pictures(EMPTY, size)
