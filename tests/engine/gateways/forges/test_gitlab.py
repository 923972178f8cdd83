"""GitLab against a server on loopback, and with it the client that Gitea shares."""

from datetime import UTC, datetime, timedelta

import pytest

from engine.gateways.forges import ForgeError, ForgeRefused, ForgeUnavailable, NotSetUp, forge_for
from stores import times
from tests.support.forge_contract import ForgeContract, PipelineContract
from tests.support.gitlab import GITLAB_TOKEN, GitLabServer


class TestGitLab(ForgeContract, PipelineContract):
    @pytest.fixture
    def people(self, gitlab):
        return gitlab.site


@pytest.fixture
def forge(gitlab, store, monkeypatch):
    monkeypatch.setattr("engine.gateways.forges.api._limited_until", {})
    return forge_for(store.registry.read().get("app"))


async def test_each_kind_of_failure_is_told_apart_and_none_shows_the_token(gitlab, forge):
    for reply, kind, said in [
        ((502, {}, "Bad Gateway"), ForgeUnavailable, "HTTP 502: Bad Gateway"),
        ((403, {}, {"message": f"not {GITLAB_TOKEN}"}), ForgeRefused, r"HTTP 403: not \*+$"),
        ((401, {}, {}), NotSetUp, "does not accept the login. Put an access token in GITLAB_TOKEN"),
        ((301, {"Location": "/moved"}, ""), NotSetUp, "redirects PUT"),
    ]:
        gitlab.faults.append(reply)
        with pytest.raises(kind, match=said):
            await forge.close_issue(1)
    gitlab.faults.append((200, {}, "<html>Sign in"))
    with pytest.raises(ForgeError, match="unexpected answer: <html>Sign in"):
        await forge.login()
    gitlab.shutdown()
    gitlab.server_close()
    with pytest.raises(ForgeUnavailable, match="cannot be reached"):
        await forge.login()


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": 120}, 120),
        (503, {"Retry-After": "Tue, 01 Jan 2030 00:10:00 GMT"}, 600),
        (429, {"RateLimit-Remaining": 0, "RateLimit-Reset": 1893456300}, 300),
        (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1893456300}, 300),
        (429, {"Retry-After": "soon"}, 60),
        (429, {"Retry-After": 10**9}, 3600),
    ],
)
async def test_nothing_is_asked_until_a_limit_ends(gitlab, forge, clock, status, headers, seconds):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    clock.set(start.isoformat())
    gitlab.faults.append((status, headers, {}))

    for _ in range(2):
        with pytest.raises(ForgeUnavailable) as caught:
            await forge.login()
        assert caught.value.until.replace(microsecond=0) >= start + timedelta(seconds=seconds)
        assert caught.value.until <= times.now() + timedelta(seconds=seconds)

    assert len(gitlab.asked) == 1
    clock.set(caught.value.until.isoformat())
    assert await forge.login() == "owner"


async def test_the_token_does_not_follow_a_redirect_to_another_server(gitlab, forge):
    with GitLabServer(None) as storage:
        storage.faults.append((200, {}, {"id": 1, "username": "moved"}))
        gitlab.faults.append((302, {"Location": f"{storage.url}/there"}, ""))

        assert await forge.login() == "moved"
        assert storage.asked == [("GET", "/there", None)]
        storage.shutdown()
