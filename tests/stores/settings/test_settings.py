import asyncio
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import tzlocal

from stores.errors import SettingsError
from stores.settings.document import parse
from stores.settings.pacing import Pacing
from stores.settings.registry import Registry
from stores.settings.sentinels import Schedule, Sentinels
from stores.store import Store

ENTRY = {"name": "app", "path": "/srv/app", "branch": "main"}


def registry(**fields):
    return json.dumps({"version": 2, "projects": [ENTRY | fields]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_any_encoding_that_an_editor_offers(encoding):
    content = registry(notes="café").replace("\\u00e9", "é").encode(encoding)
    assert parse(Registry, content, "file").projects[0].notes == "café"


@pytest.mark.parametrize(
    ("written", "read"), [(True, "skipped"), (False, None), ("", None), ("CI", "CI")]
)
def test_skip(written, read):
    assert parse(Registry, registry(skip=written), "file").projects[0].skip == read


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        (Pacing, '{\n"max_running": 3,\n}', "file, line 2: trailing comma"),
        (Pacing, '{\n// slow\n"max_running": 1}', "file, line 2: a comment"),
        (Pacing, '```json\n{"max_running": 1}\n```', "file, line 1: a Markdown fence"),
        (Pacing, "{“max_running”: 1}", "file, line 1: JSON needs straight double quotes"),
        (Registry, '{"projects": [{"name": " "}]}', "projects[0].name: must not be empty"),
        (Pacing, '{"max_runing": 3}', "unknown key 'max_runing'; did you mean 'max_running'?"),
        (Pacing, '{"max_running": "3"}', 'max_running: should be a valid integer, not "3"'),
        (Pacing, '{"max_running": 0}', "max_running: should be greater than 0"),
        (
            Pacing,
            '{"max_running": 1, "MAX_RUNNING": 2}',
            "more than one key is named 'max_running'",
        ),
        (Pacing, b'{\n"note": "caf\xe9"}', "line 2: not UTF-8"),
        (Pacing, "[]", "should be an object"),
        (Registry, registry(path="app"), "projects[0].path: 'app' must be an absolute path"),
        (Registry, registry(actions={"psuh": True}), "did you mean 'push'?"),
        (
            Registry,
            registry(landing="maybe"),
            "projects[0].landing: should be 'auto', 'ask' or 'pr'",
        ),
        (
            Registry,
            json.dumps({"projects": [ENTRY, ENTRY]}),
            "more than one project is named 'app'",
        ),
        (
            Sentinels,
            '{"sentinels": [{"name": "x", "schedule": {"cron": "0 0 30 2 *"}}]}',
            "not a usable cron",
        ),
    ],
)
def test_a_mistake_is_located(model, content, message):
    with pytest.raises(SettingsError) as raised:
        parse(model, content, "file")
    assert message in str(raised.value)


async def test_concurrent_edits_all_take_effect_through_a_symlink(home, tmp_path):
    home.create()
    (tmp_path / "dotfiles.json").write_text('{"max_running": 1, "why": "small laptop"}')
    home.pacing.symlink_to(tmp_path / "dotfiles.json")
    await asyncio.gather(
        *(
            Store(home).pacing.update(lambda it: it.but(max_running=it.max_running + 1))
            for _ in range(5)
        )
    )
    assert json.loads((tmp_path / "dotfiles.json").read_text()) == {
        "max_running": 6,
        "max_usd_per_day": 50,
        "why": "small laptop",
    }


def test_a_fixed_hour_fires_once_a_day_across_both_clock_changes(monkeypatch):
    monkeypatch.setattr(tzlocal, "get_localzone", lambda: ZoneInfo("Europe/Berlin"))
    for start in (datetime(2027, 3, 26, 12, tzinfo=UTC), datetime(2027, 10, 29, 12, tzinfo=UTC)):
        due, days = start, []
        for _ in range(3):
            due = Schedule(cron="30 2 * * *").next_after(due)
            days.append((due.date() - start.date()).days)
        assert days == [1, 2, 3]
