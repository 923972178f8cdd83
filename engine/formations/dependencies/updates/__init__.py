"""Code decides which dependencies may move, an agent moves them, and code checks it."""
