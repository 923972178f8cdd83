"""The `foundry` command."""

import gc

__all__ = ["main"]


def main() -> None:
    # Starting and exiting make next to no garbage, and looking for it is a fifth of a command.
    gc.set_threshold(50_000)
    from foundry_tui.cli.root import main as run

    try:
        run()
    finally:
        gc.freeze()
