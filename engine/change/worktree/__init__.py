"""A worktree's life: setting it up, saving and committing its work, and cleaning up after it."""
