"""A broken setting never widens a limit."""

import json

import pytest

from engine.control.campaigns.definitions import read_definition
from engine.control.host import doctor
from engine.control.initiatives import definitions
from engine.work.conditions import Conditions
from stores.errors import SettingsError
from stores.store import Store
from tests.support.engine import run_until_idle

CAP = '{"max_usd_per_day": 20, "max_running": 2}'


def app(rest):
    return f'{{"projects": [{{"name": "app", "path": "/srv/app", "branch": "main"{rest}}}]}}'


def claude(settings):
    return f'{{"providers": {{"claude": {{{settings}}}}}}}'


def why_work_waits(home, name, *contents):
    """Each content is seen by another process. None is no file."""
    home.create()
    for content in contents:
        if content is not None:
            getattr(Store(home), name).path.write_text(content)
        reason = Conditions.of(Store(home)).unreadable
    return reason


@pytest.mark.parametrize(
    "content",
    [
        '{"max_usd_per_day": 1, "max_runing": 1}',
        '{"max_usd_per_day": 1, "max_usd_per_day": 100}',
        *(f'{{"max_usd_per_day": {it}}}' for it in ("NaN", "Infinity", "-1", "true", '"1"')),
        '{"max_usd": 1}',
        '{"daily_budget": 1}',
        "",
    ],
)
def test_a_first_pacing_file_that_is_broken_is_not_the_defaults(home, content):
    assert str(home.pacing) in why_work_waits(home, "pacing", None, content)


def test_nor_is_a_first_price_list(home):
    assert "token-rates.json" in why_work_waits(home, "rates", None, '{"rates": {"mine": {}}}')


def test_nor_is_a_link_to_nowhere(home):
    home.create()
    home.pacing.symlink_to("unmounted/pacing.json")
    assert "link" in why_work_waits(home, "pacing", None)


@pytest.mark.parametrize(
    ("name", "good", "broken"),
    [
        ("pacing", CAP, '{"max_usd_per_day": 1,}'),
        ("pacing", CAP, '{"max_usd_per_dya": 1}'),
        ("pacing", CAP, "{max_usd_per_day = $1}"),
        ("pacing", CAP, '{"max_usd_per_day": "five"}'),
        ("pacing", CAP, '{"max_usd_per_day": 20, "max_running": 0}'),
        ("pacing", CAP, '{"max_usd_per_day": 20 "max_usd_per_item": 30}'),
        ("pacing", '{"max_usd_per_day": null}', '{"max_usd_per_day": 900,}'),
        ("registry", app(""), app(', "landing": "aks"')),
        ("registry", app(""), app(', "landng": "ask"')),
        ("registry", app(""), app(', "gate_sandbox": true,')),
        ("registry", app(', "gate_env": ["DEPLOY_KEY"]'), app(",")),
        ("registry", app(', "actions": {"push": true}'), app(', "actions": {"push": False}')),
        ("registry", app(', "actions": {"push": true}'), app(",")),
        ("agents", claude(""), claude('"network": "false"')),
        ("agents", claude('"sandbox": false'), claude('"sandbox": true,')),
        ("agents", claude('"pass_env": ["A_API_KEY"]'), claude('"pass_env": [],')),
        ("rates", "{}", '{"rates": {"mine": {"input": 9, "output": 90,}}}'),
    ],
)
def test_a_broken_edit_that_may_tighten_a_limit_holds_work(home, name, good, broken):
    assert why_work_waits(home, name, good) is None
    assert why_work_waits(home, name, broken).startswith("settings unreadable: ")
    assert why_work_waits(home, name, good) is None


@pytest.mark.parametrize(
    ("name", "good", "broken"),
    [
        ("pacing", CAP, '{"max_usd_per_day": 20, "max_running": 2,}'),
        ("pacing", CAP, '{"max_usd_per_day": 99, "max_running": 8,}'),
        ("pacing", CAP, '{"max_usd_per_day": null,}'),
        ("pacing", CAP, ""),
        ("registry", app(', "landing": "ask"'), app(', "landing": "ask", "notes": 1')),
        ("registry", app(', "landing": "ask"'), app(', "landing": "auto",')),
        ("agents", claude('"network": false'), "{"),
    ],
)
def test_any_other_leaves_the_last_good_value_in_force(home, name, good, broken):
    why_work_waits(home, name, good)
    before = Conditions.of(Store(home))
    assert why_work_waits(home, name, broken) is None
    assert Conditions.of(Store(home)) == before


@pytest.mark.parametrize("before", [None, CAP])
@pytest.mark.parametrize(
    ("stray", "key"),
    [
        ('"daily_budget": 1', "daily_budget"),
        ('"daily_budget": "5 USD"', "daily_budget"),
        ('"dailyCap": "€5"', "dailyCap"),
        ('"daily_limit": 1', "daily_limit"),
        ('"budget": {"day": 5}', "budget.day"),
        ('"pacing": {"max_running": 1}', "pacing.max_running"),
        ('"max_concurrent": 1', "max_concurrent"),
        ('"max_running": 2, "max_runing": 1', "max_runing"),
    ],
)
def test_a_limit_under_another_name_holds_work(home, before, stray, key):
    assert f"'{key}' would cap nothing" in why_work_waits(home, "pacing", before, f"{{{stray}}}")


@pytest.mark.parametrize(
    ("name", "content"),
    [("registry", app(', "max_usd_per_day": 1')), ("agents", claude('"max_usd": 1'))],
)
def test_so_does_a_cap_in_another_file(home, name, content):
    assert "use the caps in pacing.json" in why_work_waits(home, name, "{}", content)


def test_other_unknown_keys_hold_nothing(home):
    content = '{"version": 1, "budget_note": "agreed on 3 May", "capture": {"width": 80}}'
    assert why_work_waits(home, "pacing", content) is None
    assert why_work_waits(home, "registry", app(', "cost_centre": 4711')) is None


def test_spend_does_not_pass_the_default_off_as_the_cap_of_a_broken_file(world):
    world.home.pacing.write_text('{"max_usd_per_day": 1,}')
    assert "pacing.json, line 1: trailing comma" in world.foundry("spend").err


@pytest.mark.parametrize("stray", [{"budget": {"max_cost": 5}}, {"max_usd": 5}])
def test_a_campaigns_cap_under_another_name_is_not_no_cap(tmp_path, stray):
    evidence = [{"kind": "gate", "command": "true"}]
    fields = {"name": "c", "project": "app", "mission": "Do it", "done_evidence": evidence}
    (tmp_path / "c.json").write_text(json.dumps(fields | stray))
    with pytest.raises(SettingsError, match="would cap nothing"):
        read_definition(tmp_path / "c.json")


def test_nor_is_a_cap_on_an_initiative_which_has_none():
    evidence = [{"kind": "gate", "command": "true"}]
    fields = {"name": "i", "projects": ["app"], "outcome": "Done", "done_evidence": evidence}
    with pytest.raises(SettingsError, match="would cap nothing"):
        definitions.definition_from(fields | {"budget": {"max_usd": 5}})


async def test_a_task_waits_with_the_reason_and_runs_once_the_file_is_mended(world, repo, store):
    world.home.pacing.write_text('{"max_usd_per_day": 1, "max_runing": 1}')
    item = world.task(code=3)
    await run_until_idle(store)
    assert (item["state"], world.calls()) == ("queued", [])
    assert "did you mean 'max_running'?" in world.item(item["id"])["reason"]
    [check] = [it for it in await doctor.examine(store) if it.subject == "settings"]
    assert (check.status, check.fix) == ("problem", "Mend the file. No agent starts until then.")

    world.home.pacing.write_text('{"max_usd_per_day": 1, "max_running": 1}')
    await run_until_idle(store)
    assert world.item(item["id"])["state"] == "landed"


def test_work_in_flight_starts_no_further_agent(world, repo):
    world.home.pacing.write_text(CAP)
    world.agent(f"""touch new; echo '{{"max_usd_per_day": 0,}}' > {world.home.pacing}""")
    world.engine()
    item_id = world.task(code=3)["id"]
    assert "trailing comma" in world.item(item_id)["reason"]
    assert world.calls() == ["execution"]
    world.home.pacing.write_text(CAP)
    assert world.finished(item_id)["state"] == "landed"


def test_a_variable_that_is_no_number_stops_work_before_any_spend(world, repo):
    item = world.task(code=3, env={"FOUNDRY_GATE_TIMEOUT_SCALE": "0,5"})
    assert "FOUNDRY_GATE_TIMEOUT_SCALE must be a number" in item["reason"]
    assert world.calls() == []


def test_a_usage_file_that_cannot_be_read_is_reported(world, repo):
    world.agent("""touch new; echo '{"cost_usd": 6,}' > "$FOUNDRY_USAGE_FILE" """)
    item_id = world.task()["id"]
    for command in (["spend"], ["doctor"], ["queue", "show", item_id]):
        assert "usage file, line 1: trailing comma" in world.foundry(*command).out
