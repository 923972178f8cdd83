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
        return self._send(_rest(hub, url.path.split("/")[5:], parse_qs(url.query)))

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name = re.search(r"(?:query|mutation) (\w+)", asked["query"])[1]
        try:
            self._send({"data": _graphql(self.server.hub, name, asked)})
        except Refusal as refusal:
            self._send({"errors": [{"message": str(refusal), "path": ["repository"]}]})

    def _send(self, body, status=200):
        if self.server.hub["login"] == "revoked":
            body, status = {"message": "Bad credentials"}, 401
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if content is not body else "zip")
        self.send_header("Content-Length", str(len(content)))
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
            found = hub.numbered(given["number"])
            kind = {"__typename": "PullRequest" if "headRefName" in found else "Issue"}
            return {"repository": {"hasIssuesEnabled": True, "issue": found | kind}}
        case "PullRequestByNumber":
            return {"repository": {"pullRequest": hub.numbered(given["pr_number"])}}
        case "PullRequestList" | "PullRequestForBranch":
            pulls = hub.pulls_from(given.get("headBranch") or given["headRefName"])
            states = given.get("state") or given["states"]
            nodes = [pull for pull in pulls if pull["state"] in states]
            return {"repository": {"pullRequests": {"totalCount": len(nodes), "nodes": nodes}}}
        case "PullRequestCreate":
            fields = (given["input"][k] for k in ("headRefName", "baseRefName", "title", "body"))
            return {"createPullRequest": {"pullRequest": hub.open_pull(*fields)}}
    raise Refusal(f"{name} is not served")


def _rest(hub, path, query):
    match path:
        case ["runs"]:
            runs = [_run(run) for run in hub.runs_on(*query["branch"])]
            return {"total_count": len(runs), "workflow_runs": runs}
        case ["workflows"]:
            return {"workflows": [_workflow(run) for run in hub["runs"]]}
        case ["workflows", run_id]:
            return _workflow(hub.run(int(run_id)))
        case ["runs", run_id]:
            return _run(hub.run(int(run_id)))
        case ["runs", run_id, "jobs"]:
            ended = {"status": "completed", "conclusion": "failure"}
            steps = [{"name": "Test", "number": 1} | ended]
            return {"total_count": 1, "jobs": [{"id": 1, "name": "build", "steps": steps} | ended]}
        case ["runs", run_id, "logs"]:
            with zipfile.ZipFile(archive := io.BytesIO(), "w") as logs:
                logs.writestr("build/1_Test.txt", hub.run(int(run_id))["log"])
            return archive.getvalue()
    raise AssertionError(f"{path} is not served")


def _workflow(run):
    return {"id": run["databaseId"], "name": run["workflowName"], "state": "active"}


def _run(run):
    return {
        "id": run["databaseId"],
        "workflow_id": run["databaseId"],
        "event": run["event"],
        "head_branch": run["headBranch"],
        "head_sha": run["headSha"],
        "status": run["status"],
        "conclusion": run["conclusion"] or None,
        "html_url": run["url"],
        "jobs_url": f"{_API}/runs/{run['databaseId']}/jobs",
    }
