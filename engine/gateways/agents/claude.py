"""Claude Code."""

SANDBOX_LITTER: tuple[str, ...] = ()
