"""As much of GitHub's API as Foundry asks for through `gh api`, written from its documentation.

The scripted `gh` answers with this, and so does the server that the real `gh` is pointed at.
"""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from .hosting import ACCESS, Origin, Refuse, now, one, paged
from .hub import REPO, SITE

_VERDICTS = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def answer(hub, method, target, body=None, user="owner"):
    """Returns the status, the headers, and JSON's value or else a log."""
    url = urlsplit(target)
    path, query = [unquote(it) for it in url.path.strip("/").split("/")], dict(parse_qsl(url.query))
    with hub.state() as state:
        try:
            if path[0] == "repos" and "/".join(path[1:3]) != REPO:
                raise Refuse(404, "Not Found")
            api = _Api(state, {"login": user}, query, body)
            found = api.route(method, path[3:] if path[0] == "repos" else path)
        except Refuse as refusal:
            return refusal.status, {}, {"message": refusal.message}
    under, entries = found if isinstance(found, tuple) else (None, found)
    if not isinstance(entries, list):
        return 200, {}, found
    page, headers = paged(entries, f"https://api.example.com{url.path}", query)
    return 200, headers, {"total_count": len(entries), under: page} if under else page


class _Api:
    def __init__(self, state, user, query, body):
        self.state, self.user, self.query, self.body = state, user, query, body
        self.origin = Origin(state["origin"])

    def route(self, method, path):
        state, body = self.state, self.body
        match [method, *path]:
            case ["GET", "user"]:
                return self.user
            case ["POST", "graphql"]:
                return self.graphql(re.search(r"\w+ (\w+)", body["query"])[1], body["variables"])
            case ["GET", "collaborators", user, "permission"] if user in ACCESS:
                return {"permission": ACCESS[user], "user": {"login": user}}
            case ["GET", "issues"]:
                every = [it for it in state["issues"] + state["pulls"] if it["state"] == "OPEN"]
                return [self.issue(it) for it in every if self.query["labels"] in it["labels"]]
            case ["PATCH", "issues", n]:
                one(state["issues"], number=int(n))["state"] = body["state"].upper()
                return {}
            case ["GET", "issues", n, "comments" | "events" as kind]:
                return self.on(n)[kind]
            case ["POST", "issues", n, "comments"]:
                return self.add(self.on(n)["comments"], body=body["body"])
            case ["GET", "pulls"]:
                pulls = [self.pull(it) for it in state["pulls"] if it["state"] == "OPEN"]
                return [{k: v for k, v in it.items() if "mergeable" not in k} for it in pulls]
            case ["GET", "pulls", n]:
                return self.pull(one(state["pulls"], number=int(n)))
            case ["PUT", "pulls", n, "merge"]:
                return self.merge(self.on(n))
            case ["GET", "pulls", n, "reviews"]:
                return self.on(n)["reviews"]
            case ["POST", "pulls", n, "reviews"]:
                return self.review(self.on(n))
            case ["GET", "pulls", n, "comments"]:
                return self.on(n)["lines"]
            case ["POST", "pulls", n, "comments", first, "replies"]:
                to = one(self.on(n)["lines"], id=int(first), in_reply_to_id=None)
                place = {key: to[key] for key in ("path", "line", "side")}
                return self.add(self.on(n)["lines"], **place, **body, in_reply_to_id=to["id"])
            case ["POST", "statuses", commit]:
                if len(body["description"]) > 140:
                    raise Refuse(422, "description is too long (maximum is 140 characters)")
                return self.add(state["statuses"], sha=commit, target_url=None, **body)
            case ["GET", "commits", commit, "status"]:
                return "statuses", self.statuses(commit)
            case ["GET", "commits", commit, "check-runs"]:
                runs = [run for run in state["runs"] if run["headSha"] == commit]
                return "check_runs", list(map(job_of, runs))
            case ["GET", "actions", "runs"]:
                wanted = {"headBranch": self.query["branch"], "event": self.query["event"]}.items()
                runs = [run_of(it) for it in reversed(state["runs"]) if wanted <= it.items()]
                return "workflow_runs", runs
            case ["GET", "actions", "runs", run, "jobs"]:
                return "jobs", [job_of(one(state["runs"], databaseId=int(run)))]
            case ["GET", "actions", "jobs", job, "logs"]:
                run = one(state["runs"], databaseId=int(job))
                return run.get("job_log", run["log"])
        raise Refuse(404, "Not Found")

    def graphql(self, name, given):
        if name == "AutoMerge":
            pull = self.on(given["input"]["pullRequestId"].removeprefix("PR_"))
            if given["input"]["expectedHeadOid"] != self.head(pull):
                return {"data": None, "errors": [{"message": "Head branch was modified"}]}
            pull["autoMerge"] = given["input"]["mergeMethod"]
            return {"data": {"enablePullRequestAutoMerge": {"clientMutationId": None}}}
        found = self.on(given["number"])
        if name == "Authorship":
            issue = {"author": {"login": found["by"]}, "lastEditedAt": found.get("lastEditedAt")}
            return {"data": {"repository": {"issue": issue}}}
        firsts = [it for it in found["lines"] if not it["in_reply_to_id"]]
        at = int(given["after"] or 0)
        nodes = [
            {"isResolved": "resolved" in it, "comments": {"nodes": [{"databaseId": it["id"]}]}}
            for it in firsts[at : at + 2]
        ]
        more = {"hasNextPage": at + 2 < len(firsts), "endCursor": str(at + 2)}
        threads = {"reviewThreads": {"nodes": nodes, "pageInfo": more}}
        return {"data": {"repository": {"pullRequest": threads}}}

    def on(self, number):
        return one(self.state["issues"] + self.state["pulls"], number=int(number))

    def add(self, entries, **fields):
        self.state["ids"] += 1
        made = {"id": self.state["ids"], "user": self.user, "html_url": f"{SITE}#comment"}
        entries.append(made | dict.fromkeys(["created_at", "updated_at"], now()) | fields)
        return entries[-1]

    def issue(self, found):
        labels = [{"name": name} for name in found["labels"]]
        issue = {"number": found["number"], "title": found["title"], "html_url": found["url"]}
        kind = {"pull_request": {"url": found["url"]}} if "headRefName" in found else {}
        return issue | {"body": found["body"] or None, "labels": labels} | kind

    def head(self, pull):
        return self.origin.follow(pull["headRefName"], f"refs/pull/{pull['number']}/head")

    def statuses(self, commit):
        ours = (it for it in self.state["statuses"] if it["sha"] == commit)
        return list({it["context"]: it for it in ours}.values())

    def pull(self, pull):
        head, base, merged = self.head(pull), pull["baseRefName"], pull["state"] == "MERGED"
        mergeable = self.origin.merged_tree(base, head) is not None
        green = all(it["state"] == "success" for it in self.statuses(head))
        repo = {"id": 2 if pull["isCrossRepository"] else 1}
        return self.issue(pull) | {
            "node_id": f"PR_{pull['number']}",
            "state": "open" if pull["state"] == "OPEN" else "closed",
            "user": {"login": pull["by"]},
            "created_at": pull["createdAt"],
            "merged_at": now() if merged else None,
            "merge_commit_sha": pull["mergeCommit"]["oid"] if merged else "e" * 40,
            "head": {"ref": pull["headRefName"], "sha": head, "repo": repo},
            "base": {"ref": base, "sha": self.origin.tip(base), "repo": {"id": 1}},
            "draft": pull.get("isDraft", False),
            "mergeable": mergeable,
            "mergeable_state": ("clean" if green else "blocked") if mergeable else "dirty",
        }

    def merge(self, pull):
        if self.body["sha"] != self.head(pull):
            raise Refuse(409, "Head branch was modified. Review and try the merge again.")
        commit = self.origin.merge(pull["baseRefName"], self.body["sha"])
        pull.update(state="MERGED", mergeCommit={"oid": commit})
        return {"sha": commit, "merged": True}

    def review(self, pull):
        body, lines = self.body, self.body.get("comments", [])
        commit = body.get("commit_id") or self.head(pull)
        if body["event"] != "APPROVE" and not body["body"]:
            raise Refuse(422, "Body is required")
        for line in lines:
            if not self.origin.adds_line(pull["baseRefName"], commit, line["path"], line["line"]):
                raise Refuse(422, "Line could not be resolved")
        for line in lines:
            self.add(pull["lines"], **line, in_reply_to_id=None)
        said = {"body": body["body"], "state": _VERDICTS[body["event"]], "submitted_at": now()}
        return self.add(pull["reviews"], commit_id=commit, **said)


def run_of(run):
    return {
        "id": run["databaseId"],
        "name": run["workflowName"],
        "workflow_id": run["workflowDatabaseId"],
        "event": run["event"],
        "head_branch": run["headBranch"],
        "head_sha": run["headSha"],
        "status": run["status"],
        "conclusion": run["conclusion"] or None,
        "html_url": run["url"],
    }


def job_of(run):
    """Each run has one job, which is also a check run."""
    ended = {"status": run["status"], "conclusion": run["conclusion"] or None}
    return ended | {
        "id": run["databaseId"],
        "name": "build",
        "html_url": run["url"],
        "steps": [{"name": "Test", "number": 1} | ended],
        "app": {"slug": "github-actions"},
        "output": {"title": None, "summary": None},
    }
