import pytest

from engine.gateways.github import GitHubError
from tests.support.gh_contract import GhContract, hosted, open_from


class TestScriptedGh(GhContract):
    pass


async def test_a_pull_request_whose_reply_was_lost_is_found(github, repo, tmp_path):
    repo.git("push", "origin", "main:topic")
    github["faults"] = {"pr create": "reply lost"}

    assert (await open_from("topic", tmp_path)).number == 1


async def test_an_answer_that_is_not_json_is_an_error(github):
    github.gh.write_text("#!/bin/sh\necho '<html>Sign in to the proxy'\n")

    with pytest.raises(GitHubError, match="unexpected answer: <html>Sign in"):
        await hosted().permission()
