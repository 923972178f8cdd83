"""The contract of every forge, against the real Gitea."""

import pytest

from tests.support.forge_contract import ForgeContract

pytestmark = pytest.mark.forges


class OnGitea:
    def __init__(self, hosted):
        self._hosted = hosted
        self.repo, self.push, self.merge = hosted.repo, hosted.push, hosted.merge
        self.status = hosted.status

    def _person(self, name):
        return getattr(self._hosted.gitea, name)

    def issue(self, title, body="", by="owner"):
        return self._hosted.issue(title, body, self._person(by))

    def label(self, number, name, by):
        self._hosted.label(number, name, self._person(by))

    def edit(self, number, body, by):
        self._hosted.call("PATCH", f"/issues/{number}", self._person(by), body=body)

    def comment(self, number, body, by):
        self._hosted.comment(number, body, self._person(by))

    def propose(self, branch, title, by):
        asked = {"head": branch, "base": "main", "title": title}
        return self._hosted.call("POST", "/pulls", self._person(by), **asked)["number"]

    def request_changes(self, number, lines, by):
        self._hosted.review(number, "REQUEST_CHANGES", "Not yet.", lines, self._person(by))


class TestGitea(ForgeContract):
    @pytest.fixture
    def people(self, hosted):
        return OnGitea(hosted)
