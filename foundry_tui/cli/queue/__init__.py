"""`foundry queue` and its subcommands."""

from foundry_tui.cli.queue.listing import queue

__all__ = ["queue"]
