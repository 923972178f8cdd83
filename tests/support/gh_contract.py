"""What Foundry relies on from `gh`. Run against the scripted one and against the real one."""

import pytest

from engine.gateways.forges import ForgeError, ForgeUnavailable, NotSetUp, forge_for
from engine.gateways.processes import passing_processes
from stores.settings.registry import Project
from tests.support.hub import REPO, SITE


def hosted(repo=REPO):
    return forge_for(Project(name="app", path="/app", branch="main", repo=repo))


async def open_from(head, tmp_path):
    (tmp_path / "body").write_text("A body: café\n")
    async with passing_processes() as processes:
        return await hosted().open_pull_request(
            processes, head=head, base="main", title="-v is a flag", body=tmp_path / "body"
        )


class GhContract:
    async def test_the_logins_access_is_read(self, github):
        assert await hosted().permission() == "WRITE"

    async def test_an_issue_is_read_and_told_from_a_pull_request(self, github):
        github.issue("Crash on café", "Line one\r\nLine two")
        github.open_pull("main", "other", "A change", "")

        issue = await hosted().issue(1)

        assert (issue.title, issue.body) == ("Crash on café", "Line one\r\nLine two")
        assert (issue.state, issue.is_pull_request) == ("OPEN", False)
        assert (await hosted().issue(2)).is_pull_request
        with pytest.raises(ForgeError, match="Could not resolve to an issue"):
            await hosted().issue(3)

    async def test_a_pull_request_is_opened_once_and_followed(self, github, repo, tmp_path):
        repo.git("push", "origin", f"{repo.commit({'new': ''})}:refs/heads/topic/one")
        assert await hosted().pull_request_from("topic/one") is None

        opened = await open_from("topic/one", tmp_path)

        assert (opened.number, opened.url, opened.state) == (1, f"{SITE}/pull/1", "OPEN")
        assert (opened.base_ref_name, opened.merge_commit) == ("main", None)
        assert await open_from("topic/one", tmp_path) == opened
        [pull] = github["pulls"]
        assert (pull["title"], pull["body"]) == ("-v is a flag", "A body: café\n")
        merged = opened.but(state="MERGED", merge_commit=github.merge())
        assert await hosted().pull_request(1) == merged
        assert await hosted().pull_request_from("topic/one") == merged

    async def test_a_forks_pull_request_is_not_ours(self, github):
        github.open_pull("main", "other", "A change", "")
        github.change(1, isCrossRepository=True)

        assert await hosted().pull_request_from("main") is None

    async def test_a_refused_pull_request_gives_the_reason(self, github, tmp_path):
        with pytest.raises(ForgeError, match="Head ref must be a branch"):
            await open_from("never-pushed", tmp_path)

    async def test_runs_are_listed_newest_first_with_their_logs(self, github, repo):
        assert await hosted().runs("main") == []
        failed = github.workflow_run("main", "failure", log="expected 2\ngot 3")
        github.workflow_run("v1.0.0", "success", commit=repo.tip())
        github.workflow_run("main", "", name="Docs")

        runs = await hosted().runs("main")

        assert [(run.name, run.conclusion) for run in runs] == [
            ("Docs", ""),
            ("CI", "failure"),
        ]
        assert (runs[1].id, runs[1].commit) == (failed, repo.tip())
        assert await hosted().failure_log(failed) == "build\tTest\texpected 2\nbuild\tTest\tgot 3"

    async def test_a_log_that_gh_leaves_empty_is_asked_of_the_job(self, github):
        silent, lost = (github.workflow_run("main", "failure") for _ in range(2))
        with github.state() as state:
            state["runs"][0]["job_log"] = "\x1b[31mNo space left\x1b[0m"

        assert await hosted().failure_log(silent) == "--- build ---\nNo space left"
        assert await hosted().failure_log(lost) is None

    @pytest.mark.parametrize(
        ("login", "cause"), [(None, "not logged in"), ("revoked", "does not accept")]
    )
    async def test_a_login_fault_says_how_to_fix_it(self, github, login, cause):
        github["login"] = login

        for asked in (hosted().permission, hosted().login, lambda: hosted().runs("main")):
            with pytest.raises(NotSetUp, match=f"{cause}.*gh auth login"):
                await asked()

    async def test_an_unknown_repository_is_the_owners_to_fix(self, github):
        with pytest.raises(NotSetUp, match=r"name 'acme/typo'\. Check the project's `repo`"):
            await hosted("acme/typo").permission()

    async def test_an_outage_is_not(self, github):
        github["faults"] = {"run list": "down"}

        with pytest.raises(ForgeUnavailable, match="HTTP 502"):
            await hosted().runs("main")

    async def test_settings_for_terminals_do_not_reach_it(self, github, monkeypatch):
        for name in ("GH_FORCE_TTY", "CLICOLOR_FORCE"):
            monkeypatch.setenv(name, "1")

        assert await hosted().permission() == "WRITE"
