"""The real Gitea on loopback, and the people who use it."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx

from tests.support.repo import Repo
from tests.support.waiting import until

WORKFLOW = {
    ".gitea/workflows/ci.yml": "name: CI\non: push\njobs:\n"
    "  test:\n    runs-on: any\n    steps:\n      - run: make\n"
}
_NOBODY = 65534
_SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[webhook]
ALLOWED_HOST_LIST = loopback
[api]
; So that a few comments already take several pages.
MAX_RESPONSE_ITEMS = 3
[log]
LEVEL = error
"""


class Person:
    """An account, and the API as it sees it."""

    def __init__(self, url, name, token):
        self.name, self.token = name, token
        headers = {"Authorization": f"token {token}"}
        self._client = httpx.Client(base_url=f"{url}/api/v1", headers=headers, timeout=60)

    def request(self, method, path, **body):
        return self._client.request(method, path, json=body or None)

    def call(self, method, path, **body):
        reply = self.request(method, path, **body)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def close(self):
        self._client.close()


class Gitea:
    """`owner` owns every repository. `writer` may push to each, and `reader` may only read."""

    def __init__(self, url, owner, writer, reader):
        self.url, self.owner, self.writer, self.reader = url, owner, writer, reader

    def host(self, repo):
        """Makes a new repository here the origin of `repo`."""
        hosted = Hosted(self, repo, f"app-{secrets.token_hex(4)}")
        self.owner.call("POST", "/user/repos", name=hosted.name, default_branch=repo.trunk)
        for person, permission in [(self.writer, "write"), (self.reader, "read")]:
            hosted.call("PUT", f"/collaborators/{person.name}", permission=permission)
        hosted.connect(repo, self.owner)
        repo.git("push", "origin", repo.trunk)
        until(lambda: not hosted.call("GET", "")["empty"], "Gitea to notice the push")
        return hosted


class Hosted:
    """One repository. Each verb is done by the owner, unless it is `by` someone else."""

    def __init__(self, gitea, repo, name):
        self.gitea, self.repo, self.name = gitea, repo, name
        self.slug = f"{gitea.owner.name}/{name}"
        self.url = f"{gitea.url}/{self.slug}"

    def call(self, method, path, by=None, **body):
        return (by or self.gitea.owner).call(method, f"/repos/{self.slug}{path}", **body)

    def every(self, path):
        """All the pages of a list."""
        found, joiner = [], "&" if "?" in path else "?"
        for page in range(1, 100):
            entries = self.call("GET", f"{path}{joiner}page={page}")
            if not (new := [entry for entry in entries if entry not in found]):
                break
            found += new
        return found

    def connect(self, repo, person):
        repo.git("config", "remote.origin.url", f"{self.url}.git")
        repo.git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        repo.git("config", "http.extraHeader", f"Authorization: token {person.token}")

    def clone(self):
        """The writer's own, on trunk and level with Gitea."""
        clone = Repo(f"{self.repo.path}-writer", self.repo.trunk)
        if not clone.path.exists():
            self.repo.git("init", "--template=", clone.path)
            self.connect(clone, self.gitea.writer)
        clone.git("fetch", "--prune", "origin")
        clone.git("checkout", "-B", clone.trunk, f"origin/{clone.trunk}")
        return clone

    def push(self, branch, files, message="A colleague's change"):
        """A commit by the writer, on that branch or on a new one from trunk."""
        clone = self.clone()
        if clone.git("branch", "--remotes", "--list", f"origin/{branch}"):
            clone.git("checkout", "--detach", f"origin/{branch}")
        commit = clone.commit(files, message)
        clone.git("push", "origin", f"HEAD:refs/heads/{branch}")
        return commit

    def issue(self, title, body="", by=None):
        return self.call("POST", "/issues", by, title=title, body=body)["number"]

    def label(self, number, name, by=None):
        known = {label["name"]: label for label in self.every("/labels")}
        label = known.get(name) or self.call("POST", "/labels", name=name, color="#00aabb")
        self.call("POST", f"/issues/{number}/labels", by, labels=[label["id"]])

    def comment(self, number, body, by=None):
        return self.call("POST", f"/issues/{number}/comments", by, body=body)

    def comments(self, number):
        return self.every(f"/issues/{number}/comments")

    def pulls(self):
        return self.every("/pulls?state=all")

    def pull(self, number):
        return self.call("GET", f"/pulls/{number}")

    def review(self, number, event="COMMENT", body="", lines=(), by=None):
        """`lines` are (path, line, text). The other events are APPROVED and REQUEST_CHANGES."""
        comments = [{"path": path, "new_position": at, "body": text} for path, at, text in lines]
        path = f"/pulls/{number}/reviews"
        return self.call("POST", path, by, event=event, body=body, comments=comments)

    def line_comments(self, number):
        reviews = f"/pulls/{number}/reviews"
        each = (self.call("GET", f"{reviews}/{it['id']}/comments") for it in self.every(reviews))
        return [comment for comments in each for comment in comments]

    def status(self, commit, state, context="ci", description="", **more):
        fields = {"state": state, "context": context, "description": description}
        self.call("POST", f"/statuses/{commit}", **fields, **more)

    def run_jobs(self, verdict):
        """Plays a runner of Gitea Actions. `verdict` gives a commit's log, or None if it passes."""
        token = self.call("POST", "/actions/runners/registration-token")["token"]
        service = f"{self.gitea.url}/api/actions/runner.v1.RunnerService"
        with httpx.Client(base_url=service, verify=False) as client:

            def ask(method, **body):
                return client.post(method, json=body).raise_for_status().json()

            runner = ask("Register", name="scripted", token=token, labels=["any"])["runner"]
            client.headers.update(
                {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
            )
            task = until(lambda: ask("FetchTask").get("task"), "a job")
            while task:
                log, now = verdict(task["context"]["sha"]), datetime.now(UTC).isoformat()
                rows = [{"time": now, "content": line} for line in (log or "passed").splitlines()]
                ask("UpdateLog", taskId=task["id"], index=0, rows=rows, noMore=True)
                result = "RESULT_FAILURE" if log else "RESULT_SUCCESS"
                ask("UpdateTask", state={"id": task["id"], "result": result, "stoppedAt": now})
                task = ask("FetchTask").get("task")

    def head(self, number):
        """Once Gitea has caught up with the last push."""
        pull = self.pull(number)
        tip = self.call("GET", f"/branches/{pull['head']['label']}")["commit"]["id"]
        ref = f"refs/pull/{number}/head"
        until(lambda: tip in self.repo.git("ls-remote", "origin", ref), "the pull request to move")
        return tip

    def merge(self, number, method="squash"):
        """Gitea refuses for as long as it is still looking for conflicts."""
        path = f"/repos/{self.slug}/pulls/{number}/merge"
        until(lambda: self.gitea.writer.request("POST", path, Do=method).is_success, "the merge")
        return self.pull(number)["merge_commit_sha"]

    def close(self, number):
        self.call("PATCH", f"/issues/{number}", state="closed")


@contextmanager
def running_gitea(program):
    """Gitea refuses to run as root, and another user cannot reach pytest's folders."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gitea-")))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (folder / "app.ini").write_text(_SETTINGS.format(port=port, folder=folder))
        command = [shutil.copy(program, folder), "--config", folder / "app.ini"]
        where = {"HOME": str(folder), "GITEA_WORK_DIR": str(folder)}
        options = {"cwd": folder, "env": where | {"USER": "gitea", "PATH": os.environ["PATH"]}}
        if os.geteuid() == 0:
            options |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, _NOBODY, _NOBODY)

        def administer(*args):
            done = subprocess.run([*command, *args], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def account(name):
            said = administer(
                *("admin", "user", "create", "--username", name, "--email", f"{name}@example.com"),
                *("--random-password", "--must-change-password=false", "--access-token"),
            )
            token = said.partition("Access token was successfully created...")[2].split()[0]
            person = Person(url, name, token)
            stack.callback(person.close)
            return person

        url = f"http://127.0.0.1:{port}"
        administer("migrate")
        people = [account(name) for name in ("owner", "writer", "reader")]
        server = subprocess.Popen([*command, "web"], stdin=subprocess.DEVNULL, **options)
        stack.callback(server.wait)
        stack.callback(server.kill)
        until(lambda: _is_up(server, url), "Gitea")
        yield Gitea(url, *people)


def _is_up(server, url):
    assert server.poll() is None, "Gitea has exited"
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/api/healthz", verify=False).is_success
    return False
