"""Where the real Gitea differs from what its API suggests."""

import pytest

from engine.gateways.forges import ForgeRefused, ForgeUnavailable, NotSetUp, Post, forge_for
from tests.forges.gitea_server import WORKFLOW
from tests.support.forge_contract import ask_to_merge
from tests.support.waiting import eventually

pytestmark = pytest.mark.forges


@pytest.fixture
def forge(store, hosted):
    return forge_for(store.registry.read().get("app"))


@pytest.fixture
def pull(hosted):
    hosted.push("topic/a", {"a.txt": "one\ntwo\n"})
    return hosted.call("POST", "/pulls", head="topic/a", base="main", title="Add a")["number"]


async def test_who_may_write_is_told_for_collaborators_and_for_teams(
    store, gitea, hosted, forge, monkeypatch
):
    for token in (gitea.owner.token, gitea.writer.token):
        monkeypatch.setenv("GITEA_TOKEN", token)
        answers = [await forge.can_write(it) for it in ("owner", "Writer", "reader", "nobody", "")]
        assert answers == [True, True, False, False, False]

    gitea.owner.call("POST", "/orgs", username=hosted.name)
    gitea.owner.call("POST", f"/orgs/{hosted.name}/repos", name="app")
    for person, access in [(gitea.writer, "write"), (gitea.reader, "read")]:
        units = dict.fromkeys(["repo.code", "repo.issues", "repo.pulls"], access)
        team = {"name": access, "units_map": units, "includes_all_repositories": True}
        team = gitea.owner.call("POST", f"/orgs/{hosted.name}/teams", **team)
        gitea.owner.call("PUT", f"/teams/{team['id']}/members/{person.name}")
    in_teams = forge_for(store.registry.read().get("app").but(repo=f"{hosted.name}/app"))
    assert await in_teams.can_write("writer")
    with pytest.raises(NotSetUp, match="does not say whether reader may write"):
        await in_teams.can_write("reader")
    monkeypatch.setenv("GITEA_TOKEN", gitea.owner.token)
    assert [await in_teams.can_write(it) for it in ("writer", "reader")] == [True, False]


async def test_an_unknown_label_lists_nothing_and_no_edit_goes_unseen(gitea, hosted, forge):
    numbers = [hosted.issue(f"Issue {n}", by=gitea.reader) for n in range(5)]
    assert await forge.labelled_issues("agent") == []
    for number in numbers[1:]:
        hosted.label(number, "agent", by=gitea.writer)
    assert [it.number for it in await forge.labelled_issues("agent")] == numbers[1:]

    async def is_edited_since():
        history = await forge.issue_history(2)
        return history.edited_at is not None and history.edited_at > history.labellings[-1].at

    async def edit_shows():
        hosted.call("PATCH", "/issues/2", gitea.reader, body=f"Edit {next(edits)}")
        return await is_edited_since()

    assert not await is_edited_since()
    edits = iter(range(10_000))
    await eventually(edit_shows)
    hosted.comment(2, "To cover it up", by=gitea.reader)
    assert await is_edited_since()


async def test_a_reply_never_submits_the_owners_draft(gitea, hosted, forge, pull):
    for n in range(4):
        hosted.review(pull, lines=[("a.txt", 2, f"Remark {n}")], by=gitea.writer)
    draft = hosted.review(pull, "PENDING", "Later", [("a.txt", 1, "Not ready to say this")])
    comments, post = await forge.line_comments(pull), Post("reply", "Done.")
    assert [it.body for it in comments] == [f"Remark {n}" for n in range(4)]

    with pytest.raises(ForgeUnavailable, match="owner has yet to submit"):
        await forge.reply(pull, comments[0], post)

    hosted.call("DELETE", f"/pulls/{pull}/reviews/{draft['id']}")
    hosted.review(pull, "PENDING", "Cut short", [("a.txt", 2, post.body)])
    for _ in range(2):
        await forge.reply(pull, comments[0], post)
    *_, reply = after = await forge.line_comments(pull)
    assert (len(after), reply.body, reply.thread) == (5, post.body, comments[0].thread)


async def test_checks_are_whole_and_a_job_of_actions_has_its_log(gitea, hosted, forge, monkeypatch):
    commit = hosted.push("main", WORKFLOW)
    hosted.clone().git("push", "origin", f"{commit}:refs/tags/v1.0")
    await eventually(lambda: forge.runs("v1.0"))
    hosted.run_jobs(lambda _: "FAILED test_a")
    for name, state in [("a", "failure"), ("b", "error"), ("c", "pending"), ("a", "success")]:
        hosted.status(commit, state, name)

    checks = {check.name: check for check in await forge.checks(commit)}

    states = {name: check.state for name, check in checks.items()}
    assert states == {"CI / test (push)": "failure", "a": "success", "b": "failure", "c": "pending"}
    assert "FAILED test_a" in await forge.check_log(checks["CI / test (push)"])
    assert await forge.check_log(checks["b"]) is None
    for ref in ("main", "v1.0"):
        [run] = await forge.runs(ref)
        assert (run.workflow, run.event, run.conclusion) == ("ci.yml", "push", "failure")
        assert "FAILED test_a" in await forge.failure_log(run.id)
    monkeypatch.setenv("GITEA_TOKEN", gitea.writer.token)
    assert await forge.check_log(checks["CI / test (push)"]) is None


async def test_a_merge_is_asked_for_one_head_and_found_once_its_branch_is_gone(hosted, forge, pull):
    stale = hosted.head(pull)
    hosted.push("topic/a", {"b.txt": ""})
    head = hosted.head(pull)
    with pytest.raises(ForgeRefused, match="moved on"):
        await forge.merge_when_green(pull, stale, "squash")

    hosted.status(head, "pending")
    for _ in range(2):
        await ask_to_merge(forge, pull, head)
    assert not hosted.pull(pull)["merged"]

    def merges_on_a_pass():
        """Gitea overlooks one that comes while it is checking for conflicts."""
        hosted.status(head, "success")
        return hosted.pull(pull)["merged"]

    await eventually(merges_on_a_pass)

    hosted.call("DELETE", "/branches/topic/a")
    found = await forge.pull_request_from("topic/a")
    assert (found.state, found.merge_commit) == ("MERGED", hosted.clone().tip())
    assert await forge.pull_request_from("topic/b") is None


async def test_a_merge_that_gitea_cannot_judge_yet_is_no_refusal(hosted, forge):
    """It gives the same answer for a conflict, which lasts long enough to be tested."""
    head = hosted.push("topic/a", {"a.txt": "theirs\n"})
    hosted.push("main", {"a.txt": "ours\n"})
    pull = hosted.call("POST", "/pulls", head="topic/a", base="main", title="Add a")["number"]

    with pytest.raises(ForgeUnavailable, match="still being checked for conflicts"):
        await forge.merge_when_green(pull, head, "squash")
