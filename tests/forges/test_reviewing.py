"""Finding the real Gitea, hearing its webhook, and reviewing a pull request on it."""

import asyncio

import pytest

from engine.control.host.webhook import listening
from engine.control.projects import setup
from engine.control.projects.registry import ProjectFields
from engine.work import polls
from tests.support.engine import run_until_idle
from tests.support.waiting import eventually

pytestmark = pytest.mark.forges

SECRET = "a secret of some length"


async def test_a_new_pull_request_is_heard_of_and_reviewed(
    world, store, gitea, hosted, monkeypatch
):
    monkeypatch.setenv("FOUNDRY_WEBHOOK_SECRET", SECRET)
    world.register("app", forge=None, forge_url=None, review_pull_requests=True)
    found = (await setup.plan(store, ProjectFields(path=hosted.repo.path))).recommended
    assert (found["forge"], found["forge_url"]) == ("gitea", gitea.url)
    world.register("app", forge="gitea", forge_url=gitea.url)
    finding = {"file": "new.txt", "line": 2, "text": "Ask @writer."}
    world.agent(review={"verdict": "defect", "diagnosis": "Off by one.", "findings": [finding]})
    head = hosted.push("topic", {"new.txt": "one\ntwo\n"})

    async with listening(store, "0", lambda _: None) as url:
        config = {"url": url, "content_type": "json", "secret": SECRET}
        hook = {"type": "gitea", "active": True, "events": ["pull_request"], "config": config}
        hosted.call("POST", "/hooks", **hook)
        asked = {"head": "topic", "base": "main", "title": "Add a file"}
        await asyncio.to_thread(hosted.call, "POST", "/pulls", gitea.writer, **asked)
        await eventually(lambda: store.db.transaction(polls.take_requests), "the webhook")
    for _ in range(2):
        await run_until_idle(store)

    [comment], [summary] = hosted.line_comments(1), hosted.comments(1)
    [status] = hosted.call("GET", f"/commits/{head}/statuses")
    assert (comment["path"], comment["position"]) == ("new.txt", 2)
    assert "@writer" not in comment["body"]
    assert "Off by one." in summary["body"]
    assert (status["context"], status["status"]) == ("foundry/review", "failure")
    assert len(world.calls()) == 1
