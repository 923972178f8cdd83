"""Confining git hooks. Git itself stays outside, since it signs and pushes as the owner.

It is pointed at a folder of stand-ins, each of which runs this module with the real hook. Of what
a hook does to git, two things are carried back: the commit's message, and which files it staged.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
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
_MESSAGE = "COMMIT_EDITMSG"


def stand_ins(sandbox: Sandbox, hooks: Path) -> Path:
    """Blocking. Returns the folder for `core.hooksPath`."""
    folder = sandbox.new_folder()
    found = [hooks / name for name in _HOOKS if os.access(hooks / name, os.X_OK)]
    readable = [*sandbox.readable, hooks, *(hook.resolve() for hook in found)]
    (record := folder / "sandbox.json").write_text(sandbox.but(readable=tuple(readable)).to_text())
    for hook in filter(Path.is_file, found):
        argv = [sys.executable, "-P", "-m", __name__, str(record), str(hook)]
        # It uploads with the owner's login, and runs nothing from the tree.
        if hook.name == "pre-push" and _ONLY_LFS.fullmatch(text_of(hook) or ""):
            argv = ["git", "lfs", "pre-push"]
        # A relative PYTHONPATH would let the worktree supply this program's modules.
        start = "cd /\n" if argv[0] == sys.executable else ""
        script = f'#!/bin/sh\n{start}exec {shlex.join(argv)} "$@"\n'
        write_atomically(folder / hook.name, os.fsencode(script), mode=0o700)
    return folder


def run(sandbox: Sandbox, hook: Path, arguments: Sequence[str]) -> int:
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


def _stage_as(index: Path, root: Path) -> None:
    """By name, from the files on disk: the objects that the hook wrote are not kept."""

    def entries(**env: str) -> dict[bytes, bytes]:
        listing = _git(root, "ls-files", "--stage", "-z", env=env)
        return {row.partition(b"\t")[2]: row for row in listing.split(b"\0")[:-1]}

    ours, theirs = entries(), entries(GIT_INDEX_FILE=str(index))
    staged = [path for path, row in theirs.items() if ours.get(path) != row]
    for how, paths in (("--force-remove", ours.keys() - theirs.keys()), ("--add", staged)):
        if paths:
            names = b"".join(path + b"\0" for path in paths)
            _git(root, "update-index", how, "--remove", "--replace", "-z", "--stdin", stdin=names)


def _git(root: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
    argv = ["git", "-C", str(root), "-c", f"core.hooksPath={os.devnull}", *arguments]
    return subprocess.check_output(argv, input=stdin, env={**os.environ, **env})


if __name__ == "__main__":
    try:
        given = Sandbox.model_validate_json(Path(sys.argv[1]).read_bytes())
        sys.exit(run(given, Path(sys.argv[2]), sys.argv[3:]))
    except (Unconfinable, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Foundry could not run this hook in its sandbox: {error}")
