"""The `foundry` command."""

from foundry_tui.cli.root import main

__all__ = ["main"]
