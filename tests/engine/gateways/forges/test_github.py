import pytest

from engine.control.host.doctor import examine
from engine.gateways.forges import ForgeError
from tests.support.gh_contract import GhContract, hosted, open_from


class TestScriptedGh(GhContract):
    pass


async def test_a_pull_request_whose_reply_was_lost_is_found(github, repo, tmp_path):
    repo.git("push", "origin", "main:topic")
    github["faults"] = {"pr create": "reply lost"}

    assert (await open_from("topic", tmp_path)).number == 1


async def test_an_answer_that_is_not_json_is_an_error(github):
    github.gh.write_text("#!/bin/sh\necho '<html>Sign in to the proxy'\n")

    with pytest.raises(ForgeError, match="unexpected answer: <html>Sign in"):
        await hosted().permission()


async def test_doctor_speaks_of_gh_only_where_a_project_needs_it(world, store, github):
    async def said():
        checks = await examine(store)
        return [(it.status, it.detail, it.fix) for it in checks if it.subject == "app GitHub"]

    assert await said() == []
    world.register("app", actions={"release": True, "push": True})
    assert await said() == [("ok", "gh has write access to acme/app", None)]
    github["login"] = None
    detail = "it needs gh to watch release pipelines, and gh is not logged in"
    assert await said() == [("problem", detail, "Run `gh auth login`.")]
    world.register("app", landing="pr")
    github.gh.unlink()
    detail = "it needs gh to open pull requests, and gh is not installed, or not on PATH"
    assert await said() == [("problem", detail, "Install the GitHub CLI.")]
