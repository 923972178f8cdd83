"""As much of GitHub's REST and GraphQL APIs as Foundry's `gh` commands use, on loopback.

`gh` speaks plain HTTP to the host `github.localhost`, and is given this server as its proxy.
"""

import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support import github_api
from tests.support.hub import REPO, Refusal

HOST = "github.localhost"
_API = f"http://api.{HOST}/repos/{REPO}/actions"


class GitHubServer(ThreadingHTTPServer):
    def __init__(self, hub):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.hub, self.url = hub, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, hub = urlsplit(self.path), self.server.hub
        if hub["faults"]:
            return self._send({"message": "Server Error"}, 502)
        path, query = url.path.split("/")[4:], parse_qs(url.query)
        if path[:2] == ["actions", "jobs"] and not query:  # GitHub keeps logs somewhere else.
            return self._send({}, 302, {"Location": f"{self.path}?signed=1"})
        found = _rest(hub, path[1:], query) if path[:1] == ["actions"] else None
        return self._api(None) if found is None else self._send(found)

    def _api(self, body):
        status, headers, reply = github_api.answer(self.server.hub, self.command, self.path, body)
        self._send(reply.encode() if isinstance(reply, str) else reply, status, headers)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = asked.get("query") and re.search(r"(?:query|mutation) (\w+)", asked["query"])[1]
        if name in (None, "Authorship", "Threads", "AutoMerge"):
            return self._api(asked)
        try:
            return self._send({"data": _graphql(self.server.hub, name, asked)})
        except Refusal as refusal:
            return self._send({"errors": [{"message": str(refusal), "path": ["repository"]}]})

    do_PUT = do_PATCH = do_POST

    def _send(self, body, status=200, headers=()):
        if self.server.hub["login"] == "revoked":
            body, status = {"message": "Bad credentials"}, 401
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if content is not body else "zip")
        self.send_header("Content-Length", str(len(content)))
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _graphql(hub, name, asked):
    given = asked.get("variables") or {}
    if "owner" in given:
        hub.repository(f"{given['owner']}/{given.get('repo') or given['name']}")
    match name:
        case "RepositoryInfo":
            names = {"id": "R_1", "name": "app", "owner": {"login": "acme"}}
            trunk = {"defaultBranchRef": {"name": "main"}}
            return {"repository": hub.repository(REPO) | names | trunk}
        case "IssueByNumber":
            found = _node(hub.numbered(given["number"]))
            kind = {"__typename": "PullRequest" if "headRefName" in found else "Issue"}
            return {"repository": {"hasIssuesEnabled": True, "issue": found | kind}}
        case "PullRequestByNumber":
            return {"repository": {"pullRequest": _node(hub.numbered(given["pr_number"]))}}
        case "PullRequestList" | "PullRequestForBranch":
            pulls = hub.pulls_from(given.get("headBranch") or given["headRefName"])
            states = given.get("state") or given["states"]
            nodes = [_node(pull) for pull in pulls if pull["state"] in states]
            return {"repository": {"pullRequests": {"totalCount": len(nodes), "nodes": nodes}}}
        case "PullRequestCreate":
            fields = (given["input"][k] for k in ("headRefName", "baseRefName", "title", "body"))
            return {"createPullRequest": {"pullRequest": _node(hub.open_pull(*fields))}}
    raise Refusal(f"{name} is not served")


def _node(found):
    return {name: value for name, value in found.items() if not isinstance(value, list)}


def _rest(hub, path, query):
    match path:
        case ["runs"] if "event" not in query:
            runs = [_run(run) for run in hub.runs_on(*query["branch"])]
            return {"total_count": len(runs), "workflow_runs": runs}
        case ["workflows"]:
            return {"workflows": [_workflow(run) for run in hub["runs"]]}
        case ["workflows", number]:
            return next(it for it in map(_workflow, hub["runs"]) if it["id"] == int(number))
        case ["runs", run_id]:
            return _run(hub.run(int(run_id)))
        case ["runs", run_id, "logs"]:
            with zipfile.ZipFile(archive := io.BytesIO(), "w") as logs:
                logs.writestr("build/1_Test.txt", hub.run(int(run_id))["log"])
            return archive.getvalue()
    return None


def _workflow(run):
    return {"id": run["workflowDatabaseId"], "name": run["workflowName"], "state": "active"}


def _run(run):
    return github_api.run_of(run) | {"jobs_url": f"{_API}/runs/{run['databaseId']}/jobs"}
