"""Deleting a large worktree without making its task wait.

That can take longer than all the rest of the task, so the folder is moved aside and a detached
process deletes it. What a reboot leaves there goes with the next one, or with `foundry gc`.
"""

import os
import secrets
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from engine.gateways.environment import child_environment
from stores.disk.files import delete_tree
from stores.home import Home

LARGE = 5000
"""Files and folders."""
# A tool may have left read-only folders, as Go does. Neither command follows a link.
_DELETE = """
rm -rf "$@" && exit
find "$@" -type d ! -perm -700 -exec chmod u+rwx {} ';'
rm -rf "$@"
"""


class Trash:
    """Its methods block."""

    def __init__(self, home: Home) -> None:
        self._folder = home.worktrees.resolve() / ".trash"

    def contents(self) -> list[Path]:
        return sorted(self._folder.glob("*"))

    def discard(self, tree: Path) -> None:
        """Afterwards nothing is at that path."""
        if _is_large(tree):
            with suppress(OSError):  # It is on another disk, say.
                self._folder.mkdir(mode=0o700, exist_ok=True)
                tree.rename(self._folder / secrets.token_hex(8))
                if emptying := self.start_emptying():
                    threading.Thread(target=emptying.wait, daemon=True).start()
        delete_tree(tree)

    def start_emptying(self) -> "subprocess.Popen[bytes] | None":
        if not (contents := self.contents()):
            return None
        return subprocess.Popen(
            ["/bin/sh", "-c", _DELETE, "foundry-trash", *contents],
            env=child_environment(),
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def _is_large(tree: Path) -> bool:
    if tree.is_symlink():
        return False
    seen = 0
    for _, folders, files in os.walk(tree):
        if (seen := seen + len(folders) + len(files)) >= LARGE:
            return True
    return False
