"""As much of GitLab's API as Foundry uses, on loopback, written from its documentation."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.hosting import Origin, Refuse, now, one, paged

GITLAB_PROJECT = "acme/tools/app"
GITLAB_TOKEN = "a-token-for-the-stand-in"
_USERS = [{"id": n, "username": it} for n, it in enumerate(["owner", "writer", "reader"], 1)]
_LEVELS = {"1": 50, "2": 30, "3": 20}
_STATES = {"success": "success", "failure": "failed", "pending": "running"}


class GitLabServer(ThreadingHTTPServer):
    """`faults` holds replies that come before any true one. `lost` ones come after the deed."""

    def __init__(self, site):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.site, self.url = site, f"http://127.0.0.1:{self.server_port}"
        self.asked, self.faults, self.lost, self.lock = [], [], set(), threading.Lock()
        self.forbidden = set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        with self.server.lock:
            status, headers, reply = self._answer(body)
        content = reply.encode() if isinstance(reply, str) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = _serve

    def _answer(self, body):
        server, url = self.server, urlsplit(self.path)
        server.asked.append((self.command, url.path, self.headers.get("Authorization")))
        if server.faults:
            return server.faults.pop(0)
        if not url.path.startswith("/api/v4/"):
            return 404, {}, "<html>Not found</html>"
        if self.headers.get("Authorization") != f"Bearer {GITLAB_TOKEN}":
            return 401, {}, {"message": "401 Unauthorized"}
        path, query = [*map(unquote, url.path.split("/")[3:])], dict(parse_qsl(url.query))
        try:
            if path[0] == "projects" and path[1] != GITLAB_PROJECT:
                raise Refuse(404, "404 Project Not Found")
            if self.command == "POST" and server.forbidden.intersection(path):
                raise Refuse(403, "403 Forbidden")
            within = path[2:] if path[0] == "projects" else path
            found = server.site.route(self.command, within, query, body)
        except Refuse as refusal:
            return refusal.status, {}, {"message": refusal.message}
        if (self.command, path[-1]) in server.lost:
            server.lost.remove((self.command, path[-1]))
            return 502, {}, "Bad Gateway"
        if not isinstance(found, list):
            return 200, {}, found
        page, headers = paged(found, f"https://gitlab.example.com{url.path}", query)
        return 200, headers, page

    def log_message(self, *_):
        pass


class GitLabSite:
    """The project, and what people do to it."""

    def __init__(self, repo):
        self.repo, self.origin = repo, Origin(repo.origin.path)
        self.issues, self.merge_requests, self.jobs, self.pipelines = [], [], [], []
        self._ids = itertools.count(101)

    def route(self, method, path, query, body):
        match [method, *path]:
            case ["GET"]:
                return {"id": 1, "path_with_namespace": GITLAB_PROJECT}
            case ["GET", "user"]:
                return _USERS[0]
            case ["GET", "users"]:
                return [it for it in _USERS if it["username"] == query["username"].lower()]
            case ["GET", "members", "all", user]:
                return {"access_level": _LEVELS[user], "state": "active"}
            case ["GET", "issues"]:
                issues = [it for it in self.issues if query["labels"] in it["labels"]]
                return _listed(issues, query)
            case ["GET", "merge_requests"]:
                wanted = {"source_branch": query.get("source_branch")}
                requests = [self._fresh(it) for it in self.merge_requests]
                ours = [it for it in requests if wanted.items() <= it.items()]
                return _listed(ours if "source_branch" in query else requests, query)
            case ["POST", "merge_requests"]:
                return self._open(body, "owner")
            case [_, "issues", iid, *rest]:
                return self._on([method, *rest], one(self.issues, iid=int(iid)), query, body)
            case [_, "merge_requests", iid, *rest]:
                request = self._fresh(one(self.merge_requests, iid=int(iid)))
                return self._on([method, *rest], request, query, body)
            case ["GET", "repository", "commits", commit, "statuses"]:
                return self._statuses(commit)
            case ["POST", "statuses", commit]:
                earlier = [it for it in self._statuses(commit) if it["name"] == body["name"]]
                if earlier and earlier[0]["status"] == body["state"] == "running":
                    raise Refuse(400, "Cannot transition status via :run from :running")
                return self._job(
                    commit, body["name"], body["state"], description=body["description"]
                )
            case ["GET", "pipelines"]:
                wanted = {key: query[key] for key in ("ref", "source") if key in query}.items()
                return [it for it in reversed(self.pipelines) if wanted <= it.items()]
            case ["GET", "pipelines", pipeline, "jobs"]:
                return [it for it in self.jobs if it.get("pipeline") == int(pipeline)]
            case ["GET", "jobs", job, "trace"] if "trace" in one(self.jobs, id=int(job)):
                return one(self.jobs, id=int(job))["trace"]
        raise Refuse(404, "404 Not found")

    def _on(self, asked, found, query, body):
        match asked:
            case ["GET"]:
                return found
            case ["PUT"] if body == {"state_event": "close"}:
                return found.update(state="closed") or found
            case ["GET", "resource_label_events"]:
                return found["events"]
            case ["GET", "notes"]:
                notes = [note for thread in found["threads"] for note in thread["notes"]]
                return _listed(sorted(notes, key=lambda it: it["id"]), query)
            case ["POST", "notes"]:
                return self._say(found, body["body"], "owner")
            case ["GET", "discussions"]:
                return found["threads"]
            case ["POST", "discussions"]:
                at, base = body["position"], found["target_branch"]
                known = {"base_sha", "start_sha", "old_path", "position_type"} <= at.keys()
                place = (at["head_sha"], at["new_path"], at["new_line"])
                if not (known and self.origin.adds_line(base, *place)):
                    raise Refuse(400, "line_code must be a valid line code")
                return self._say(found, body["body"], "owner", position=at, resolved=False)
            case ["POST", "discussions", thread, "notes"]:
                notes = one(found["threads"], id=thread)["notes"]
                notes.append(self._note(body["body"], "owner", position=notes[0]["position"]))
                return notes[-1]
            case ["GET", "versions"]:
                base = self.origin.tip(found["target_branch"])
                shas = {"base_commit_sha": base, "start_commit_sha": base}
                return [{"id": 1, "head_commit_sha": found["sha"]} | shas]
            case ["GET", "diffs"]:
                span = f"{found['target_branch']}...{found['sha']}"
                paths = self.origin.git("diff", "--name-only", span).splitlines()
                return [{"old_path": path, "new_path": path} for path in paths]
            case ["PUT", "merge"] if body["sha"] != found["sha"]:
                raise Refuse(409, "SHA does not match HEAD of source branch")
            case ["PUT", "merge"]:
                if all(it["status"] == "success" for it in self._statuses(found["sha"])):
                    self.merge(found["iid"])
                return found
        raise Refuse(404, "404 Not found")

    def _fresh(self, request):
        if request["state"] == "opened":
            ref = f"refs/merge-requests/{request['iid']}/head"
            head = self.origin.follow(request["source_branch"], ref)
            clash = self.origin.merged_tree(request["target_branch"], head) is None
            status = "conflict" if clash else "mergeable"
            request.update(sha=head, has_conflicts=clash, detailed_merge_status=status)
        return request

    def _add(self, kind, by, **fields):
        entries = getattr(self, kind)
        iid = len(entries) + 1
        url = f"https://gitlab.example.com/{GITLAB_PROJECT}/-/{kind}/{iid}"
        made = {"iid": iid, "web_url": url, "author": one(_USERS, username=by), "created_at": now()}
        entries.append(
            made | {"state": "opened", "labels": [], "threads": [], "events": []} | fields
        )
        return entries[-1]

    def _open(self, fields, by):
        branch = fields["source_branch"]
        if any(
            (it["source_branch"], it["state"]) == (branch, "opened") for it in self.merge_requests
        ):
            raise Refuse(409, ["Another open merge request already exists for this source branch"])
        if not self.origin.tip(f"refs/heads/{branch}"):
            raise Refuse(400, {"source_branch": ["does not exist"]})
        projects = {"source_project_id": 1, "target_project_id": 1}
        return self._fresh(self._add("merge_requests", by, **projects | fields))

    def _note(self, body, by, **more):
        note = {"id": next(self._ids), "body": body, "author": one(_USERS, username=by)}
        return note | dict.fromkeys(["created_at", "updated_at"], now()) | {"system": False} | more

    def _say(self, found, body, by, **more):
        note = self._note(body, by, **more)
        found["threads"].append({"id": f"{note['id']:040x}", "notes": [note]})
        return note

    def _job(self, commit, name, status, **more):
        self.jobs.append(
            {"id": next(self._ids), "sha": commit, "name": name, "status": status} | more
        )
        return self.jobs[-1]

    def _statuses(self, commit):
        return list({it["name"]: it for it in self.jobs if it["sha"] == commit}.values())

    def issue(self, title, body="", by="owner"):
        return self._add("issues", by, title=title, description=body or None)["iid"]

    def label(self, number, name, by="owner"):
        issue = one(self.issues, iid=number)
        issue["labels"].append(name)
        event = {"user": one(_USERS, username=by), "created_at": now(), "action": "add"}
        issue["events"].append(event | {"label": {"name": name}})

    def edit(self, number, body, by):
        one(self.issues, iid=number)["description"] = body
        self._say(one(self.issues, iid=number), "changed the description", by, system=True)

    def comment(self, number, body, by="owner"):
        self._say(one(self.issues, iid=number), body, by)

    def propose(self, branch, title, by="owner", fork=False):
        fields = {"source_branch": branch, "target_branch": "main", "source_project_id": 1 + fork}
        return self._open(fields | {"title": title, "description": None}, by)["iid"]

    def request_changes(self, number, lines, by):
        request = one(self.merge_requests, iid=number)
        for path, line, text in lines:
            self._say(request, text, by, position={"new_path": path, "new_line": line})
        self._say(request, "requested changes", by, system=True)

    def status(self, commit, state, name):
        self._job(commit, name, _STATES[state])

    def pipeline(self, ref, status, log="", source="push"):
        number, commit = next(self._ids), self.origin.tip(ref)
        facts = {"id": number, "ref": ref, "sha": commit, "status": status, "source": source}
        self.pipelines.append(facts | {"web_url": f"https://gitlab.example.com/{number}"})
        trace = f"\x1b[0Ksection_start:1700000000:step_script\r\x1b[0K\x1b[31m{log}\x1b[0;m\n"
        self._job(commit, "build", status, pipeline=number, trace=trace)
        return number

    def merge(self, number):
        request = self._fresh(one(self.merge_requests, iid=number))
        commit = self.origin.merge(request["target_branch"], request["sha"])
        request.update(state="merged", merge_commit_sha=commit)
        return commit


def _listed(entries, query):
    """Newest first, unless it is asked otherwise."""
    state = query.get("state", "all")
    entries = [it for it in entries if state in ("all", it.get("state"))]
    return entries if query.get("sort") == "asc" else entries[::-1]
