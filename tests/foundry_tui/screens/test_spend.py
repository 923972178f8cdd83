"""What agents have cost, on its screen and in the header."""

from datetime import timedelta

import pytest

from engine.control.activity import spend as spending
from foundry_tui.costs import bar
from stores import times
from stores.work import sessions
from stores.work.items import State
from stores.work.sessions import Basis, Usage
from tests.foundry_tui.support_campaigns import ran
from tests.foundry_tui.support_ledger import add, add_session, work_item
from tests.foundry_tui.support_seat import seated
from tests.support.waiting import eventually


async def spend(store, usd, days_ago=0, project="app"):
    item = work_item(
        f"{usd} {days_ago}", State.LANDED, project=project, minutes_ago=days_ago * 1440
    )
    await store.db.transaction(lambda tx: ran(tx, item, "execution", usd))


async def test_the_header_follows_today_and_never_shows_the_unknown_as_nothing(store):
    await spend(store, 9, days_ago=2)
    async with seated(store) as seat:
        await seat.sees("today $0.00 of $50")
        await spend(store, None)
        await seat.sees("today unmeasured")
        await spend(store, 1.25)
        await seat.sees("today ≥$1.25 of $50")


async def test_the_chart_and_totals_cover_the_chosen_days(store):
    for usd, days_ago, project in [(8, 2, "app"), (2, 4, "portal"), (5, 10, "portal")]:
        await spend(store, usd, days_ago, project)
    async with seated(store) as seat:
        await seat.press("7")
        await seat.sees("Last 7 days · $10.00")
        assert seat.line_of("$8.00") < seat.line_of("$2.00") < seat.line_of("Totals")
        await seat.press("d")
        await seat.sees("Last 14 days · $15.00")
        assert "$7.00" in seat.lines()[seat.line_of("portal")]
        await seat.press("d")
        await seat.sees("Last 30 days · $15.00")


async def test_a_run_that_ends_after_its_day_is_still_counted(store):
    await spend(store, 2, days_ago=2)
    late = work_item("Late", State.RUNNING, minutes_ago=2 * 1440)
    await add_session(store, late, [])
    async with seated(store) as seat:
        await seat.press("7")
        await seat.sees("Last 7 days · $2.00", "1 not priced yet")
        await store.db.transaction(lambda tx: ran(tx, late, "execution", 3))
        await seat.sees("Last 7 days · $5.00", "2 runs")


async def test_the_sums_that_sqlite_makes_are_those_of_the_records(store):
    def write(tx):
        for number, project in enumerate(["app", "app", 'café "x"']):
            item = work_item(f"Job {number}", State.LANDED, project=project, minutes_ago=2 * 1440)
            ran(tx, item, "execution", 0.1, provider="codex")
            ran(tx, item, "review", None, usage_fault="not JSON")
            partly = {"estimated_usd": 2, "unpriced_models": ["o9"], "limitations": ["no cache"]}
            ran(tx, item, "formation", 0.5, Basis.PARTIALLY_PRICED, **partly)
        usage = Usage(input_tokens=1, cache_read_tokens=20, cache_write_tokens=300)
        for session in sessions.of_item(tx, item.id):
            sessions.save(tx, session.but(usage=usage))

    cache = spending.SpendCache(store)
    assert (await cache.breakdown(7)).total.runs == 0  # Which must not hide what arrives later.
    await store.db.transaction(write)
    found = await cache.breakdown(7)
    total = found.total
    assert (total.runs, total.usd, total.estimated_usd, total.seconds) == (9, 7.8, 6, 810)
    assert (total.unmeasured, total.partial, total.cache_read_tokens) == (3, 3, 40)
    for by in spending.Grouping:
        of_records = await spending.spend(store, times.now() - timedelta(days=5), by)
        assert (found.groups[by], total) == (of_records.groups, of_records.total)


async def test_the_caps_are_changed_by_keys_and_never_lifted_by_a_slip(store):
    async with seated(store) as seat:
        await seat.press("7", "c")
        for slip in ("", "-1", "nan", "inf", "1,5"):
            await seat.press("end", "ctrl+u", *slip, "enter")
            await seat.sees("✗")
            assert store.pacing.read().max_usd_per_day == 50
        await seat.press("ctrl+u", *"$7.50", "tab", "2", "enter")
        await seat.sees("today $0.00 of $7.50")
        assert store.pacing.read().max_usd_per_item == 2
        await seat.press("c", *"None", "enter")
        await eventually(lambda: store.pacing.read().max_usd_per_day is None)


@pytest.mark.parametrize(
    ("part", "whole", "filled"), [(0, 5, 0), (0.01, 5, 1), (4.99, 5, 9), (7, 5, 10), (0, 0, 0)]
)
def test_only_nothing_looks_empty_and_only_everything_full(part, whole, filled):
    assert bar(part, whole, 10).plain == "━" * filled + "┄" * (10 - filled)


async def test_stats_open_from_spend_and_follow_the_grouping_and_the_days(store):
    landed = work_item("Landed", State.LANDED, project="[bold]web", landed_commit="a" * 40)
    old = work_item(
        "Old", State.PRESERVED, minutes_ago=40 * 1440, land_blocked="trunk_moved_conflict"
    )
    await add(store, landed, old)
    await store.db.transaction(lambda tx: ran(tx, landed, "execution", 1.5, provider="codex"))
    async with seated(store, size=(80, 24)) as seat:
        await seat.press("7", "s")
        await seat.sees("Stats · last 30 days", "Landed first time   1  100%")
        assert "$1.50" in seat.lines()[seat.line_of("[bold]web")]
        await seat.press("b", "d")
        await seat.sees("last 90 days", "By provider", "codex", "1 waiting", "1  a conflict")
        await seat.press("escape")
        await seat.sees("Last 7 days")
