from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from engine.hosting.due_firings import find_due, next_firing
from stores.hosting.firings import MOST_COUNTED
from stores.settings import sentinels
from stores.settings.sentinels import Emission, Schedule, Sentinel

pytestmark = pytest.mark.usefixtures("zone")


def at(text):
    return datetime.fromisoformat(text).astimezone(UTC)


def sentinel(schedule, **fields):
    emit = Emission(event_type="tick")
    return Sentinel(name="s", schedule=Schedule(cron=schedule), emit=emit, **fields)


def looking_at(schedule, *moments):
    """What the last of these looks finds."""
    history = None
    for moment in moments:
        found = find_due(sentinel(schedule), history, at(moment))
        history = found.history
    return found


def fired(schedule, start, hours):
    """As an engine that looks every five minutes would fire it."""
    history, firings, watched = None, [], sentinel(schedule)
    for look in range(hours * 12):
        found = find_due(watched, history, at(start) + timedelta(minutes=5 * look, seconds=1))
        assert found.missed is None
        history = found.history
        firings += [found.due] if found.due else []
    return firings


@pytest.mark.parametrize(
    ("name", "eve", "schedule"),
    [
        ("Europe/Berlin", "2027-03-27", "30 2 * * *"),
        ("Europe/Berlin", "2027-10-30", "30 2 * * *"),
        ("Europe/Berlin", "2027-03-27", "0 2 * * *"),
        ("Europe/Berlin", "2027-10-30", "0 0 2 * * *"),
        ("America/New_York", "2027-03-13", "30 2 * * *"),
        ("America/New_York", "2027-11-06", "30 2 * * *"),
        ("America/New_York", "2027-11-06", "30 1 * * *"),
        ("Australia/Lord_Howe", "2027-04-03", "45 1 * * *"),
        ("Australia/Lord_Howe", "2027-10-02", "15 2 * * *"),
        ("America/Havana", "2027-03-13", "30 0 * * *"),
        ("America/Havana", "2027-11-06", "30 0 * * *"),
    ],
)
def test_a_daily_schedule_fires_once_a_local_day_across_a_clock_change(zone, name, eve, schedule):
    zone(name)
    firings = fired(schedule, f"{eve}T00:00", hours=60)
    assert list(Counter(due.astimezone().date() for due in firings).values()) == [1, 1, 1]


def test_a_time_that_does_not_exist_fires_when_the_clocks_have_changed(zone):
    zone("Europe/Berlin")
    assert fired("30 2 * * *", "2027-03-28T00:00", hours=6) == [at("2027-03-28T03:00+02:00")]


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
def test_an_hourly_schedule_stays_an_hour_apart(zone, day):
    zone("Europe/Berlin")
    firings = fired("15 * * * *", f"{day}T00:00", hours=6)
    assert [later - earlier for earlier, later in pairwise(firings)] == [timedelta(hours=1)] * 5


def test_three_days_asleep_are_skipped_and_counted():
    found = looking_at("30 2 * * *", "2027-01-01T18:00", "2027-01-04T09:00")
    assert (found.due, found.missed.count, found.missed.at) == (None, 3, at("2027-01-02T02:30"))
    assert find_due(sentinel("30 2 * * *"), found.history, at("2027-01-04T09:01")).missed is None


@pytest.mark.parametrize(("back", "fires"), [("02:00:00", 1), ("02:04:59", 1), ("02:05:00", 0)])
def test_a_firing_may_be_five_minutes_late(back, fires):
    found = looking_at("0 2 * * *", "2027-01-01T01:59", f"2027-01-01T{back}")
    assert (bool(found.due), bool(found.missed)) == (fires, not fires)


def test_a_schedule_in_seconds_fires_once_after_a_long_sleep():
    found = looking_at("*/10 * * * * *", "2027-01-01T00:00", "2027-01-04T00:00:05")
    assert (found.due, found.missed.count >= MOST_COUNTED) == (at("2027-01-04T00:00"), True)


def test_a_clock_set_back_a_little_repeats_nothing():
    looks = ["2027-01-01T01:59", "2027-01-01T02:00:01", "2027-01-01T01:58"]
    history = looking_at("0 2 * * *", *looks).history
    assert next_firing(sentinel("0 2 * * *"), history, at(looks[-1])) == at("2027-01-02T02:00")
    assert looking_at("0 2 * * *", *looks, "2027-01-01T02:00:01").due is None


def test_a_clock_that_was_a_year_ahead_does_not_silence_a_sentinel():
    found = looking_at("0 2 * * *", "2028-01-01T01:00", "2027-01-01T01:00", "2027-01-01T02:00")
    assert found.due == at("2027-01-01T02:00")


@pytest.mark.parametrize("before", [sentinel("0 2 * * *", enabled=False), sentinel("0 9 * * *")])
def test_a_schedule_that_was_off_or_another_has_missed_nothing(before):
    history = find_due(before, None, at("2027-01-01T00:00")).history
    found = find_due(sentinel("0 2 * * *"), history, at("2027-01-09T02:01"))
    assert (found.due, found.missed) == (None, None)


@pytest.mark.parametrize(
    ("schedule", "first"),
    [
        ("0 0 9 * * *", "2027-01-01T09:00:00"),
        ("30 0 9 * * *", "2027-01-01T09:00:30"),
        ("0  9 * * Mon-FRI", "2027-01-01T09:00"),
        ("0 9 * * 7", "2027-01-03T09:00"),
        ("@Daily", "2027-01-02T00:00"),
        ("0 9 * * 7-7", "2027-01-03T09:00"),
        ("0 9 * * 7-0", "2027-01-03T09:00"),
        ("0 9 * * 1-1", "2027-01-04T09:00"),
        ("0 9 * * MON-mon,2-tue", "2027-01-04T09:00"),
        ("0-0 07-7/2 * * *", "2027-01-01T07:00"),
        ("0 9 * feb-feb *", "2027-02-01T09:00"),
        ("0 9 * * 0-7", "2027-01-01T09:00"),
        ("1-10 9 * * *", "2027-01-01T09:01"),
    ],
)
def test_five_fields_or_six_with_seconds_first(schedule, first):
    assert Schedule(cron=schedule).next_after(at("2027-01-01T00:00")) == at(first)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("61 * * * *", "'61' is not a valid minute"),
        ("61 * * * * *", "'61' is not a valid second"),
        ("0 24 * * *", "'24' is not a valid hour"),
        ("0 0 * * mun", "'mun' is not a valid day of the week"),
        ("*/0 * * * *", "'*/0' is not a valid minute"),
        ("R * * * *", "'R' is not a valid minute"),
        ("0 0 30 2 *", "that day never comes"),
        ("0 2 * *", "it needs five fields"),
        ("0 0 0 * * * 2020", "it needs five fields"),
        ("@reboot", "it needs five fields"),
    ],
)
def test_a_bad_expression_has_a_cause(schedule, cause):
    assert sentinels.fault_in(schedule).startswith(cause)
