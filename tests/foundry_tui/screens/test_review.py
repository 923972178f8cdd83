"""Reviewing in the diff."""

import random

from engine.control.work import comments, queue, reading
from stores import events
from stores.work.items import Section
from tests.foundry_tui.support_pieces import set_up_pieces
from tests.foundry_tui.support_review import AFTER, CHANGE, add_to_work, set_up_review
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually

IMPORTER = "parcels/importer.py"


async def pending(store, item):
    found = (await queue.detail(store, item.id)).pending_comments
    return [(it.quote.where, it.text) for it in found]


async def queued_request(store):
    async def queued():
        return (await queue.overview(store, {Section.QUEUED: None}))[Section.QUEUED]

    await eventually(queued)
    [row] = await queued()
    return (await store.db.read(lambda tx: events.get(tx, row.item.root_event_id))).payload


def is_under(seat, remark, code):
    return seat.line_of(remark) == seat.line_of(code) + 1


async def test_comments_are_written_beside_the_code_changed_and_sent_together(store):
    item, _ = await set_up_review(store)
    async with seated(store, size=(80, 24)) as seat:
        await seat.press("d")
        assert "c Comment" in seat.lines()[-1]
        assert is_under(seat, "A line of spaces gets past.", "if not line:")
        assert is_under(seat, "importer.py:12 counts lines from 0", "raise BadRecord")
        await seat.press(*"}}jJc", *"Use csv", "escape", "c")
        await seat.sees("importer.py:13-14", "Use csv", 'split(",", 1)', "records.append")
        await seat.press(*" here.", "enter", *"{{jc", *"Why?", "enter", "}", "c", "enter")
        await seat.sees("✗ A comment cannot be blank.")
        await seat.press(*"Gone", "enter", "X", "y")
        await seat.sees("2 comments to send")
        await seat.press("{", "c", *" Say.", "enter")
        assert await pending(store, item) == [
            (f"{IMPORTER}:13-14", "Use csv here."),
            (f"{IMPORTER}:10 (removed)", "Why? Say."),
        ]
        await seat.press("r", *"Be quick.")
        await seat.sees("Resume, with 2 comments", "break", "Why? Say.")
        await seat.press("pagedown", "pagedown")
        await seat.sees("test_an_empty_line", "Be quick.")
        await seat.press("tab", "q", "s", "enter")
        asked = await queued_request(store)
    assert (asked["guidance"], asked["agent_provider"]) == (["Be quick."], "scripted")
    assert "> 10 |             break\n\nWhy? Say." in asked["comments"]


async def test_ticks_and_remarks_outlast_a_change_and_what_is_new_shows_alone(store):
    item, repo = await set_up_review(store)
    await comments.add_at(store, item.id, f"{IMPORTER}:13", "Moves down.")
    await comments.add_at(store, item.id, f"{IMPORTER}:23", "Far from any change.")
    await comments.add_at(store, item.id, "README.md:1", "In another file.")
    async with seated(store, size=(120, 50)) as seat:
        await seat.press("d", "g")
        await seat.sees("Outside this change", "In another file.", "which read: return f")
        await seat.press("]", "z")
        assert is_under(seat, "Far from any change.", 'parcels"')
        await seat.press("space", "space")
        await seat.sees("2 of 2 files read")
    add_to_work(repo, {IMPORTER: AFTER.replace("    records = []\n", "    records = []\n\n\n")})
    async with seated(store, size=(160, 44)) as seat:
        await seat.press("d")
        await seat.sees("Changed since you looked", "1 of 2 files read", "✓ tests/test_importer.py")
        assert seat.line_of("break") == seat.line_of("continue")
        assert is_under(seat, "Moves down.", 'split(",", 1)')
        assert is_under(seat, "A line of spaces gets past.", "if not line:")
        await seat.press(*"/continue", "enter")
        await eventually(lambda: seat.line_of("continue") == seat.line_of("│ ▸10"))
        await seat.press("w")
        await seat.sees("▸   12 +             continue")
        await seat.press("D")
        await seat.sees("Since you last looked", "0 of 1 file read · +2 ")


async def test_an_earlier_attempt_is_compared_and_gone_back_to(store):
    await set_up_pieces(store)
    store.home.agents.write_text('{"version": 1, "providers": {"scripted": {"command": ["true"]}}}')
    async with seated(store) as seat:
        await seat.press("d", "D")
        await seat.sees("Since the attempt before", "-             continue ", "# blank")
        await seat.press(",", ",", "l")
        await seat.sees("attempt 1 of 2?", "What came after it is left out.")
        first = (
            await queue.detail(store, seat.app.screen_stack[-2].row.item.id)
        ).run.attempt_commits[1]
        await seat.press("n", "r", "enter")
        assert (await queued_request(store))["base_ref"] == first
        await seat.sees("It has not started.")


async def test_no_keys_on_awkward_files_end_it(store):
    before = {"old name": "kept\n" * 9, "logo.png": b"\0", "crlf": "a\r\nb\r\n", "emptied": "x"}
    awkward = {"logo.png": b"\0\1", "crlf": "a\r\nc\r\n", "emptied": "", "empty": ""}
    awkward |= {'new\n"[b]\x1b[2J': "字" * 2000, "latin": b"caf\xe9\n"}
    _, repo = await set_up_review(store, before, CHANGE | awkward)
    repo.git("switch", "work")
    repo.git("mv", "old name", "new name")
    repo.git("rm", "README.md")
    add_to_work(repo, {"empty": ""})
    chance, moves = random.Random(1), [*"jjjkgGJKV]]][{}wzD,.", "space", "pagedown", "pageup"]
    async with seated(store, size=(200, 100)) as seat:
        await seat.press("d")
        await seat.sees("logo.png · binary", "renamed from old name", 'new␊"[b]␛[2J', "caf\ufffd")
        for size in [(80, 24), (170, 12), (20, 8), (3, 2), (61, 30)]:
            await seat.pilot.resize_terminal(*size)
            await seat.press(*chance.choices(moves, k=25))
            await seat.press("c", "j", "enter")
        assert seat.app.return_code is None


async def test_a_diff_that_is_closed_as_it_loads_raises_nothing(store, monkeypatch):
    item, _ = await set_up_review(store)
    async with seated(store) as seat:
        await seat.press("d")
        await seat.sees("if not line:")
        page = seat.app.screen.diff

        async def closed_once_written(*_):
            await seat.app.pop_screen()

        monkeypatch.setattr(reading, "note_look", closed_once_written)
        await page.load(await queue.detail(store, item.id), 1)
        assert not page.is_attached
