"""The commit digest, and what it shares with the ops digest: the queue and the agent."""

import json
import shutil
from datetime import timedelta

import pytest

from engine.control.upkeep import reports
from engine.control.work import board, follow_ups, queue
from engine.formations.reports.commit_digest import formation as history
from stores import times
from stores.events import Throttle
from stores.work.items import ItemFilter, Section
from tests.support.campaigns import costs
from tests.support.engine import fresh

COMMITS = "commit_digest_started"


@pytest.fixture(autouse=True)
def summariser(world):
    world.agent(summary='echo "Mostly parsing work."')


@pytest.fixture
def digest(routine, home):
    async def run():
        await routine(COMMITS)
        return (home.digests / f"{times.today()}.md").read_text()

    return run


def hours_ago(monkeypatch, hours):
    monkeypatch.setenv("GIT_COMMITTER_DATE", (times.now() - timedelta(hours=hours)).isoformat())


async def test_it_lists_a_day_of_trunk_whatever_is_checked_out(world, digest, monkeypatch):
    hours_ago(monkeypatch, 25)
    repo, _ = world.project("app", trunk="trunk"), world.project("idle")
    hours_ago(monkeypatch, 23)
    world.project("shelved", skip="on hold")
    repo.git("switch", "-c", "side")
    merged = repo.commit({"a": "a"}, "Read *empty* | records")
    repo.git("switch", "trunk")
    repo.git("merge", "--no-ff", "side", "-m", "Merge side")
    repo.git("push", "origin", "trunk")
    repo.colleague().publish({"b": "b"}, "Pushed from elsewhere")
    repo.git("switch", "side")
    repo.commit({"c": "c"}, "Unfinished")

    text = await digest()

    assert "_2 commits across 2 projects in the last 24 hours._" in text
    assert f"- `{merged[:7]}` — Read \\*empty\\* \\| records (Owner)" in text
    assert "Pushed from elsewhere" in text
    assert "> Mostly parsing work." in text
    assert text.endswith("## Quiet projects\n\nidle\n")
    assert not [word for word in ("Merge", "Unfinished", "Start", "shelved") if word in text]


async def test_trouble_with_one_project_is_told_in_its_place(world, repo, digest):
    repo.colleague().publish({"theirs": ""}, "Theirs")
    repo.commit({"ours": ""}, "Ours")
    shutil.rmtree(world.project("gone").path)
    shutil.rmtree(world.project("offline").origin.path)

    diverged, gone, offline = (await digest()).split("\n## ")[2:]

    assert "Theirs" in diverged
    assert "Ours" in diverged
    assert "is not a directory" in gone
    assert "origin is unreachable" in offline
    assert "Start" in offline


async def test_a_flood_is_counted_in_full(repo, digest, monkeypatch):
    monkeypatch.setattr(history, "MOST_LISTED", 1)
    repo.commit({"a": ""}, "Newest")

    text = await digest()

    assert "_2 commits" in text
    assert text.endswith("Newest (Owner)\n\nAnd 1 earlier commit.\n")


async def test_an_empty_day_has_a_file_and_no_agent(world, digest, monkeypatch):
    hours_ago(monkeypatch, 30)
    world.project("app")

    assert "No commits across 1 project in the last 24 hours" in await digest()
    assert world.calls() == []


async def test_the_agent_reads_only_in_an_empty_folder_and_cannot_forge_a_section(
    world, repo, digest
):
    world.agent(summary='echo "$FOUNDRY_ACCESS [$(ls -A)]"; printf "\\n## app\\n- <b>Invented\\n"')

    text = await digest()

    assert "> read_only \\[\\]\n>\n> \\## app\n>\n> - \\<b\\>Invented\n" in text
    assert text.count("\n## app") == 1


@pytest.mark.parametrize(
    ("script", "reason"),
    [("exit 3", "the agent failed"), ("true", "said nothing"), ("exit 75", "unavailable")],
)
async def test_without_a_usable_agent_the_facts_stand_with_the_reason(
    world, repo, store, digest, script, reason
):
    world.agent(summary=script)

    text = await digest()

    assert "Raw facts only" in text
    assert reason in text
    assert "Start (Owner)" in text
    assert await queue.count(store, Section.OPEN) == await queue.count(store, Section.RUNNING) == 0


async def test_so_too_if_the_cli_is_missing(world, repo, digest):
    world.providers(scripted={"command": ["no-such-agent"]})

    assert "no-such-agent was not found" in await digest()


async def test_its_spend_counts_and_a_cap_only_costs_it_the_prose(world, repo, home, digest):
    home.pacing.write_text(json.dumps({"max_usd_per_day": 1}))
    world.agent(summary=f"{costs(2)}; echo Paid for.")

    assert "Paid for." in await digest()
    assert "daily spend cap reached: $2.00 of $1.00" in await digest()
    assert world.calls() == ["summary"]


async def test_the_owners_choice_of_provider_beats_the_projects(world, repo, digest, monkeypatch):
    world.providers(scripted={}, scribe={"command": ["echo", "From the scribe."]})
    monkeypatch.setenv("FOUNDRY_AGENT_PROVIDER", "scribe")

    assert "> From the scribe." in await digest()


async def test_a_dry_run_neither_fetches_nor_writes(world, repo, home, routine):
    seen = repo.tip("origin/main")
    repo.colleague().publish({"b": "b"})

    await routine(COMMITS, throttle=Throttle.DRY_RUN)

    [composed], [done] = map(world.events, ("commit_summary_completed", "commit_digest_completed"))
    assert "Mostly parsing work." in composed["payload"]["markdown"]
    assert (done["payload"]["total_commits"], done["payload"].get("digest_path")) == (1, None)
    assert (home.digests.exists(), repo.tip("origin/main")) == (False, seen)


async def test_a_written_digest_is_no_news_but_can_be_found(repo, store, routine):
    before = times.now()

    item = await routine(COMMITS)

    seen = await board.board(store, {Section.SETTLED: 10}, since=before)
    assert (item.kind, item.project, item.state) == ("workflow", "system", "landed")
    assert (seen.pages[Section.SETTLED].rows, seen.new_landings) == ([], 0)
    assert await queue.count(store, Section.SETTLED, ItemFilter(project="system")) == 1


async def test_one_that_cannot_be_written_fails_and_can_be_resumed(store, home, routine, finish):
    home.digests.write_text("in the way")
    first, second = await routine(COMMITS), await routine(COMMITS)
    assert (second.state, await queue.count(store, Section.OPEN)) == ("failed", 2)
    assert second.reason.startswith(f"Cannot write {home.digests}")
    home.digests.unlink()

    resumed = await finish(await follow_ups.resume(store, [second.id]))

    assert (resumed.state, resumed.routine) == ("landed", True)
    assert (await fresh(store, first)).reason == f"superseded by {resumed.id}"
    assert await queue.count(store, Section.OPEN) == 0


async def test_it_is_among_the_reports(repo, store, digest):
    text = await digest()

    [report] = (await reports.list_reports(store, 10)).newest
    assert (report.title, await reports.text_of(report)) == ("Commit digest", text)
