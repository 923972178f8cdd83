"""The people of the contract, on the stand-ins for GitHub and GitLab."""

from tests.support import github_api
from tests.support.gitlab import GitLabSite
from tests.support.hosting import now, one
from tests.support.hub import REPO


class _Pushing:
    def push(self, branch, files):
        """A commit on that branch, or on a new one from trunk."""
        clone = self.repo.colleague()
        known = clone.git("branch", "--remotes", "--list", f"origin/{branch}")
        clone.git("checkout", "--detach", f"origin/{branch if known else 'main'}")
        commit = clone.commit(files)
        clone.git("push", "origin", f"HEAD:refs/heads/{branch}")
        clone.git("checkout", "main")
        return commit


class OnGitLab(_Pushing, GitLabSite):
    pass


class OnGitHub(_Pushing):
    def __init__(self, site):
        self.site, self.repo, self.merge = site, site.repo, site.merge

    def call(self, method, path, body=None, by="owner"):
        status, _, reply = github_api.answer(self.site, method, f"repos/{REPO}/{path}", body, by)
        assert status == 200, reply
        return reply

    def issue(self, title, body="", by="owner"):
        return self.site.add("issues", title=title, body=body, by=by)["number"]

    def label(self, number, name, by="owner"):
        with self.site.state() as state:
            issue = one(state["issues"], number=number)
            issue["labels"].append(name)
            event = {"event": "labeled", "actor": {"login": by}, "created_at": now()}
            issue["events"].append(event | {"label": {"name": name}})

    def edit(self, number, body, by):
        with self.site.state() as state:
            one(state["issues"], number=number).update(body=body, lastEditedAt=now())

    def comment(self, number, body, by="owner"):
        self.call("POST", f"issues/{number}/comments", {"body": body}, by)

    def propose(self, branch, title, by="owner"):
        number = self.site.open_pull(branch, "main", title, "")["number"]
        self.site.change(number, by=by)
        return number

    def request_changes(self, number, lines, by):
        said = [
            {"path": path, "line": at, "side": "RIGHT", "body": text} for path, at, text in lines
        ]
        review = {"event": "REQUEST_CHANGES", "body": "Not yet.", "comments": said}
        self.call("POST", f"pulls/{number}/reviews", review, by)

    def status(self, commit, state, name):
        self.call(
            "POST", f"statuses/{commit}", {"state": state, "context": name, "description": ""}
        )

    def pipeline(self, ref, status, log=""):
        return self.site.workflow_run(ref, status.replace("failed", "failure"), log=log)
