"""Confining the programs that git starts. Git stays outside: it signs and pushes as the owner.

For hooks it is pointed at a folder of stand-ins, each of which runs this module with the real one.
Of what a hook does to git, two things are carried back: the commit's message, and which files it
staged. A filter or a merge driver that may run something of the tree's gets a stand-in too.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.gateways.confinement.credentials import text_of, without_login
from engine.gateways.confinement.git_view import own_folder, seen_in
from engine.gateways.confinement.layout import Confined, Unconfinable
from engine.gateways.confinement.sandbox import Sandbox
from stores.disk.files import write_atomically

_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "pre-push"),
    *("reference-transaction", "post-index-change"),
)
"""All that a commit or a push runs."""
_FROM_GIT = re.compile(r"GIT_(AUTHOR_\w+|EDITOR|TEXTDOMAINDIR)|FOUNDRY_(PORT_BASE|WORK_ITEM)")
_ONLY_LFS = re.compile(r'#!.*\n(command -v git-lfs .*\n)?git lfs pre-push "\$@"\s*')
_HOLE = re.compile(r"%[fOABLPSXY]")
_WORD = re.compile(r"""[^\s"'=;|&()!<>]+""")
_IN_THE_TREE = re.compile(
    r"\.\.?/|\.?\w[\w.-]+/[\w.-]|\w[\w.-]*\.(sh|py|[cm]?js|ts|rb|pl|sed|awk|jq)$|--show-toplevel"
)
_RUNNERS = re.compile(
    r"python[\d.]*|node|deno|bunx?|np[mx]|pnpm|yarn|prettier|uvx?|poetry|bundle|make|cargo|go|mix"
)
"""They look for code in the folder that they are started in."""
_MESSAGE = "COMMIT_EDITMSG"


@dataclass(frozen=True)
class UnderGit:
    """Its methods block."""

    sandbox: Callable[[], Sandbox]
    """Asked only when it is needed, since that reserves a temp folder."""

    def hooks(self, worktree: Path, hooks: Path) -> Path:
        allowed = self.sandbox()
        folder = allowed.new_folder()
        named = (hooks / name for name in _HOOKS)
        found = [hook for hook in named if hook.is_file() and os.access(hook, os.X_OK)]
        readable = (*allowed.readable, hooks, *(hook.resolve() for hook in found))
        sandbox = allowed.but(directory=worktree, readable=readable)
        for hook in found:
            # It uploads with the owner's login, and runs nothing from the tree.
            if hook.name == "pre-push" and _ONLY_LFS.fullmatch(text_of(hook) or ""):
                _write_script(folder / hook.name, 'exec git lfs pre-push "$@"')
            else:
                _stand_in(folder / hook.name, sandbox, "hook", str(hook))
        return folder

    def programs(self, worktree: Path, kept: Path, settings: Mapping[str, str]) -> dict[str, str]:
        replaced = {}
        for number, (key, script) in enumerate(settings.items()):
            words = _WORD.findall(script)
            if not key.startswith(("filter.", "merge.")):
                # A program with no slash in its name, such as `gcloud.sh`, is found on the PATH.
                paths = words[1:] if words and "/" not in words[0] else words
                if any(map(_IN_THE_TREE.match, paths)):
                    raise Unconfinable(
                        f"Git's {key} names a file of the worktree, and cannot be confined because"
                        " it needs your logins. Give it an absolute path."
                    )
                continue
            names_the_tree = any(map(_IN_THE_TREE.match, words))
            if not (names_the_tree or any(_RUNNERS.fullmatch(Path(it).name) for it in words)):
                continue
            # Git fills these in unescaped for any quotes around them, so they go as arguments.
            holes = [] if key.endswith(".process") else list(dict.fromkeys(_HOLE.findall(script)))
            for place, hole in enumerate(holes, start=1):
                script = script.replace(hole, f'"${place}"')
            stand_in = kept / f"program-{number}"
            _stand_in(stand_in, self.sandbox().but(directory=worktree), "script", script)
            replaced[key] = " ".join([shlex.quote(str(stand_in)), *holes])
        return replaced


def _stand_in(path: Path, sandbox: Sandbox, kind: str, what: str) -> None:
    write_atomically(record := path.with_suffix(".json"), sandbox.to_text().encode())
    argv = [sys.executable, "-P", "-m", __name__, str(record), kind, what]
    # Elsewhere, or a relative PYTHONPATH would let the worktree supply this program's modules.
    _write_script(path, f'cd / && exec {shlex.join(argv)} "$@"')


def _write_script(path: Path, line: str) -> None:
    write_atomically(path, os.fsencode(f"#!/bin/sh\n{line}\n"), mode=0o700)


def run_script(sandbox: Sandbox, script: str, arguments: Sequence[str]) -> int:
    """At any time in the worktree's life, so with no folder of a step's."""
    with tempfile.TemporaryDirectory(prefix="foundry-", ignore_cleanup_errors=True) as scratch:
        alone = sandbox.but(scratch=Path(scratch), temp=None, cache=Path(scratch, "cache"))
        argv = ["/bin/sh", "-c", script, "git", *arguments]
        return _wait_for(alone.confine(argv, sandbox.directory, {}))


def run_hook(sandbox: Sandbox, hook: Path, arguments: Sequence[str]) -> int:
    assert sandbox.git_dir is not None, "hooks run only in a worktree"
    root, folder = sandbox.directory, sandbox.new_folder()
    admin = own_folder(root.resolve(), sandbox.git_dir)
    variables = {name: value for name, value in os.environ.items() if _FROM_GIT.fullmatch(name)}
    argv = [str(hook), *map(without_login, arguments)]
    code = _wait_for(sandbox.confine(argv, root, variables, folder))
    left = seen_in(folder, admin, sandbox.git_dir)
    if hook.name.endswith("commit-msg") and _is_plain(left / _MESSAGE):
        (admin / _MESSAGE).write_bytes((left / _MESSAGE).read_bytes())
    if hook.name == "pre-commit" and _is_plain(left / "index"):
        _stage_as(left / "index", root)
    return code


def _wait_for(confined: Confined) -> int:
    def end(*_: object) -> None:
        if confined.afterwards:  # Out of reach of the kill that follows.
            subprocess.Popen(confined.afterwards, env=confined.env, start_new_session=True)
        sys.exit(128 + signal.SIGTERM)

    signal.signal(signal.SIGTERM, end)
    return subprocess.Popen(confined.argv, env=confined.env).wait()


def _is_plain(path: Path) -> bool:
    """A link would have this program read, for the hook, what the hook cannot."""
    return path.resolve() == path and path.is_file()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _stage_as(index: Path, root: Path) -> None:
    """By name, from the files on disk: the objects that the hook wrote are not kept."""

    def entries(**env: str) -> dict[bytes, bytes]:
        listing = _git(root, "ls-files", "--stage", "-z", env=env)
        return {row.partition(b"\t")[2]: row for row in listing.split(b"\0")[:-1]}

    ours, theirs = entries(), entries(GIT_INDEX_FILE=str(index))
    changed = (path for path, row in theirs.items() if ours.get(path) != row)
    # A folder would be staged as a submodule, and git would go on to trust its settings.
    staged = [path for path in changed if not _is_folder(root / os.fsdecode(path))]
    for how, paths in (("--force-remove", ours.keys() - theirs.keys()), ("--add", staged)):
        if paths:
            names = b"".join(path + b"\0" for path in paths)
            _git(root, "update-index", how, "--remove", "--replace", "-z", "--stdin", stdin=names)


def _git(root: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
    argv = ["git", "-C", str(root), "-c", f"core.hooksPath={os.devnull}", *arguments]
    return subprocess.check_output(argv, input=stdin, env={**os.environ, **env})


if __name__ == "__main__":
    try:
        _, file, kind, what, *rest = sys.argv
        given = Sandbox.model_validate_json(Path(file).read_bytes())
        sys.exit(
            run_hook(given, Path(what), rest) if kind == "hook" else run_script(given, what, rest)
        )
    except (Unconfinable, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Foundry could not run this in its sandbox: {error}")
