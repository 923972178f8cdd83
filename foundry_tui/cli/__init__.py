"""The `foundry` command."""

import gc

__all__ = ["COLLECT_AFTER", "main"]

COLLECT_AFTER = 50_000
"""Starting and exiting make next to no garbage, and looking for it is a fifth of a command."""


def main() -> None:
    gc.set_threshold(COLLECT_AFTER)
    from foundry_tui.cli.root import main as run

    gc.freeze()
    try:
        run()
    finally:
        gc.freeze()
