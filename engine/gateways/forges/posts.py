"""What Foundry says on a forge, where everyone can read it and some words act."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.secret_scanner import scan
from stores.disk import api_keys
from stores.formats import markdown
from stores.text import digest, shorten, storable, unstyled

_LONGEST_PASSAGE = 6000
_UNSEEN = "\N{ZERO WIDTH SPACE}"
# On the last line and by itself, so that a person who quotes Foundry is not taken for it.
_MARKER = re.compile(r"^<!-- foundry:([0-9a-f]{16}) -->\s*\Z", re.MULTILINE)
_FENCED = re.compile(
    r"^[ \t>]*(`{3,}(?=[^`\n]*$)|~{3,}).*?(?:^[ \t>]*\1[`~]*[ \t]*$|\Z)", re.M | re.S
)
_PATH = re.compile(r"""(?<![\w./~-])(?:file://|(?!//))(~|/[^\s/`'"]+)/[^\s`'"<>()\[\],;]*""")
_MENTION = re.compile(r"(?<![A-Za-z0-9])@")
_CODE_SPAN = re.compile(r"(`[^`]+`)")


@dataclass(frozen=True)
class Post:
    key: str
    """Names what is being said, such as an item's id and `started`. A key is posted once."""
    text: str
    """Markdown. Whatever Foundry did not write itself has been through `postable`."""

    @property
    def marker(self) -> str:
        return digest(self.key)

    @property
    def body(self) -> str:
        return f"{self.text}\n\n<!-- foundry:{self.marker} -->"


@dataclass(frozen=True)
class LinePost:
    path: str
    line: int
    """In the new file. It must be one that the pull request adds."""
    post: Post


def marker_in(body: str) -> str | None:
    """Foundry often has its owner's login, so its comments are known by this, not their author."""
    found = _MARKER.search(body)
    return found[1] if found else None


def postable(words: str, worktree: Path | None = None) -> str:
    """Markdown for an agent's words: no log, secret or local path, and nothing that acts.

    A path in `worktree` is made relative to it.
    """
    words = unstyled(storable(words)).strip()
    if withheld := _withheld(words):
        return withheld
    words = _without_local_paths(_FENCED.sub("(Output left out.)", words), worktree)
    lines = map(_escaped, shorten(words, _LONGEST_PASSAGE).splitlines())
    # A name after `@` notifies its owner, and GitLab runs a line that starts with a slash.
    return re.sub(r"(?m)^/", f"{_UNSEEN}/", "\n".join(lines)).replace("@", f"@{_UNSEEN}")


def postable_title(words: str, worktree: Path | None = None) -> str:
    """A title is plain text, and yet a name in it can notify its owner."""
    words = unstyled(storable(words)).strip()
    return _withheld(words) or _MENTION.sub(f"@{_UNSEEN}", _without_local_paths(words, worktree))


def _withheld(words: str) -> str | None:
    secret = next(scan([words.encode()], "", api_keys.secrets_in_environment()), None)
    return f"(Left out, because it holds {markdown.text(secret.kind)}.)" if secret else None


def _without_local_paths(words: str, worktree: Path | None) -> str:
    def unless_local(path: re.Match[str]) -> str:
        return "(a local path)" if path[1] == "~" or os.path.isdir(path[1]) else path[0]

    for root in (worktree.resolve(), worktree) if worktree else ():
        words = words.replace(f"{root}/", "")
    return _PATH.sub(unless_local, words)


def _escaped(line: str) -> str:
    def escape(part: str) -> str:
        if _CODE_SPAN.fullmatch(part):
            return markdown.code(part[1:-1])
        return re.sub(r"\S(.*\S)?", lambda words: markdown.text(words[0]), part)

    return "".join(map(escape, _CODE_SPAN.split(line.strip())))
