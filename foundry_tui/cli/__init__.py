"""The `foundry` command."""

import gc
import os
import sys

from foundry_tui.cli.encoding import use_utf8

__all__ = ["COLLECT_AFTER", "main"]

COLLECT_AFTER = 50_000
"""Starting and exiting make next to no garbage, and looking for it is a fifth of a command."""


def main() -> None:
    use_utf8()
    if sys.stdin is None:  # It was closed, as by `<&-`.
        sys.stdin = open(os.devnull)  # noqa: SIM115
    gc.set_threshold(COLLECT_AFTER)
    from foundry_tui.cli.root import main as run

    gc.freeze()
    try:
        run()
    finally:
        gc.freeze()
