"""What the stand-ins for GitHub and GitLab have in common. Only the standard library is used."""

import re
import subprocess
from datetime import UTC, datetime
from urllib.parse import urlencode

ACCESS = {"owner": "admin", "writer": "write", "reader": "read"}
PAGE = 3
"""So that a few comments already take several pages."""


class Refuse(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def one(entries, **wanted):
    for entry in entries:
        if wanted.items() <= entry.items():
            return entry
    raise Refuse(404, "Not Found")


def paged(entries, url, query):
    """One page, and the headers that lead to the next."""
    page = int(query.get("page", 1))
    link = {"Link": f'<{url}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
    return entries[(page - 1) * PAGE : page * PAGE], link if page * PAGE < len(entries) else {}


class Origin:
    """The bare repository behind a forge."""

    def __init__(self, path):
        self.path = path

    def git(self, *args):
        done = subprocess.run(["git", "-C", self.path, *args], capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()

    def tip(self, ref):
        return self.git("rev-parse", "--verify", "--quiet", ref)

    def follow(self, branch, ref):
        """A forge keeps a ref of its own at each pull request's head."""
        self.git("update-ref", ref, f"refs/heads/{branch}")
        return self.tip(ref)

    def merged_tree(self, base, head):
        """None if they conflict."""
        return self.git("merge-tree", "--write-tree", base, head)

    def merge(self, base, head):
        who = ("-c", "user.name=Forge", "-c", "user.email=forge@example.com")
        merge = self.git(
            *who, "commit-tree", self.merged_tree(base, head), "-p", base, "-m", "Merge"
        )
        self.git("update-ref", f"refs/heads/{base}", merge)
        return merge

    def adds_line(self, base, head, path, line):
        diff = self.git("diff", "-U0", f"{base}...{head}", "--", path) or ""
        hunks = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return any(0 <= line - int(start) < int(count or 1) for start, count in hunks)
