"""What Foundry relies on from any forge.

A subclass gives the fixture `people`, who act on the forge behind Foundry's back. Foundry has the
login of `owner`, `writer` may push, and `reader` may not.
"""

import asyncio
from contextlib import suppress

import pytest

from engine.gateways.forges import (
    ForgeRefused,
    ForgeUnavailable,
    LinePost,
    NotSetUp,
    Post,
    forge_for,
    marker_in,
)
from engine.gateways.processes import passing_processes
from tests.support.waiting import eventually


async def ask_to_merge(forge, number, head):
    """Again while the forge is busy, as each later look at a pull request would."""

    async def accepted():
        with suppress(ForgeUnavailable):
            await forge.merge_when_green(number, head, "squash")
            return True

    await eventually(accepted, "the forge to accept the merge")


class ForgeContract:
    @pytest.fixture
    def forge(self, people, store):
        return forge_for(store.registry.read().get("app"))

    async def test_it_knows_who_may_write(self, forge, store):
        users = ("owner", "writer", "reader", "nobody", "")

        assert await forge.login() == "owner"
        assert await asyncio.gather(*map(forge.can_write, users)) == [True] * 2 + [False] * 3
        with pytest.raises(NotSetUp, match="acme/typo"):
            await forge_for(store.registry.read().get("app").but(repo="acme/typo")).permission()

    async def test_an_issue_is_read_answered_once_and_closed(self, forge, people):
        people.issue("Unlabelled")
        number = people.issue("Crash on café", "Line one", by="reader")
        people.label(number, "needs work", by="writer")
        started = Post("started", "Started.")
        for text in ("one", "two", "three", started.body):  # A copied marker silences nobody.
            people.comment(number, text, by="reader")

        await forge.comment_on_issue(number, started)
        await forge.comment_on_issue(number, started)

        [issue] = await forge.labelled_issues("needs work")
        assert issue == await forge.issue(number)
        assert (issue.title, issue.body, issue.state) == ("Crash on café", "Line one", "OPEN")
        assert await forge.labelled_issues("no such label") == []
        assert [(it.author, it.body) for it in await forge.issue_comments(number)] == [
            *(("reader", text) for text in ("one", "two", "three", started.body)),
            ("owner", started.body),
        ]
        await forge.close_issue(number)
        assert (await forge.issue(number)).state == "CLOSED"
        assert await forge.labelled_issues("needs work") == []
        with pytest.raises(ForgeRefused):
            await forge.issue(99)

    async def test_an_edit_after_the_label_can_be_told(self, forge, people):
        number = people.issue("Harmless", "At first", by="reader")
        people.label(number, "foundry", by="writer")
        before = await forge.issue_history(number)
        [label] = before.labellings

        async def edit_shows():  # A forge may count in whole seconds.
            people.edit(number, "Later", by="reader")
            edited_at = (await forge.issue_history(number)).edited_at
            return edited_at and edited_at > label.at

        assert (before.author, label.label, label.user) == ("reader", "foundry", "writer")
        assert label.added
        assert (before.edited_at or label.at) <= label.at
        await eventually(edit_shows)

    async def test_a_pull_request_is_opened_once_reviewed_and_merged(self, forge, people, tmp_path):
        head = people.push("topic/one", {"new.txt": "one\ntwo\nthree\n"})
        (body := tmp_path / "body").write_text("A body: café")
        assert await forge.pull_request_from("topic/one") is None
        for _ in range(2):
            async with passing_processes() as processes:
                asked = {"head": "topic/one", "base": "main", "title": "-v", "body": body}
                opened = await forge.open_pull_request(processes, **asked)
        number = opened.number
        [listed] = await forge.open_pull_requests()
        assert (listed.number, listed.title, listed.body) == (number, "-v", "A body: café")
        assert (listed.author, listed.head_commit, listed.is_draft) == ("owner", head, False)
        assert (opened.state, opened.base_ref_name, opened.merge_commit) == ("OPEN", "main", None)
        assert head in people.repo.git("ls-remote", "origin", forge.head_ref(number))

        people.request_changes(number, [("new.txt", 2, "Why two?")], by="writer")
        [review], [question] = await forge.reviews(number), await forge.line_comments(number)
        assert (review.author, review.verdict) == ("writer", "changes_requested")
        answer, summary = Post("answer", "It follows one."), Post("summary", "All done.")
        remarks = [LinePost("new.txt", line, Post(f"line {line}", "Hm.")) for line in (1, 3)]
        for _ in range(2):
            await forge.reply(number, question, answer)
            await forge.comment_on_lines(number, head, remarks)
            await forge.comment_on_pull_request(number, summary)

        lines = sorted(await forge.line_comments(number), key=lambda it: (it.line, it.id))
        assert [(it.path, it.line, it.author, marker_in(it.body)) for it in lines] == [
            ("new.txt", 1, "owner", remarks[0].post.marker),
            ("new.txt", 2, "writer", None),
            ("new.txt", 2, "owner", answer.marker),
            ("new.txt", 3, "owner", remarks[1].post.marker),
        ]
        assert [it.thread == question.thread for it in lines] == [False, True, True, False]
        assert [it.body for it in await forge.pull_request_comments(number)] == [summary.body]
        merge = people.merge(number)
        for found in (await forge.pull_request(number), await forge.pull_request_from("topic/one")):
            assert (found.url, found.state, found.merge_commit) == (opened.url, "MERGED", merge)
        assert await forge.open_pull_requests() == []

    async def test_a_conflict_is_seen_and_what_is_green_is_merged(self, forge, people):
        people.push("clashing", {"same.txt": "theirs\n"})
        head = people.push("clean", {"other.txt": "fine\n"})
        clashing, clean = (
            people.propose(it, "A change", by="writer") for it in ("clashing", "clean")
        )
        people.push("main", {"same.txt": "ours\n"})
        people.status(head, "success", "ci")

        async def conflicts_are_known():
            found = [await forge.pull_request_detail(number) for number in (clashing, clean)]
            return [it.has_conflict for it in found] == [True, False]

        async def is_merged():
            return (await forge.pull_request(clean)).state == "MERGED"

        await eventually(conflicts_are_known)
        await ask_to_merge(forge, clean, head)
        await eventually(is_merged)

    async def test_the_latest_of_each_check_is_read(self, forge, people):
        head = people.push("topic", {"new.txt": "new\n"})
        assert await forge.checks(head) == []
        people.status(head, "failure", "lint")
        [first] = await forge.checks(head)
        for name, state in [("lint", "success"), ("unit", "failure"), ("slow", "pending")]:
            people.status(head, state, name)
        for state in ("pending", "pending", "failure"):
            await forge.set_status(head, "foundry/review", state, "A long summary. " * 30)

        checks = {check.name: check for check in await forge.checks(head)}

        assert {name: check.state for name, check in checks.items()} == {
            "lint": "success",
            "unit": "failure",
            "slow": "pending",
            "foundry/review": "failure",
        }
        assert first.id != checks["lint"].id
        assert await forge.check_log(checks["unit"]) is None


class PipelineContract:
    """For a forge whose own CI can be made to run."""

    async def test_a_failed_job_is_read_with_its_log(self, forge, people, repo):
        people.pipeline("main", "success")
        failed = people.pipeline("main", "failed", "expected 2")

        newest, older = await forge.runs("main")
        [check] = (it for it in await forge.checks(repo.tip()) if it.state == "failure")

        assert (newest.id, newest.event, newest.commit) == (failed, "push", repo.tip())
        assert (newest.conclusion, older.conclusion) == ("failure", "success")
        assert newest.workflow == older.workflow
        assert (await forge.failure_log(failed)).endswith("expected 2")
        assert await forge.check_log(check) == "expected 2"
