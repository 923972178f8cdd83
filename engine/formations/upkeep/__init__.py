"""The work that looks after a project while nobody is looking."""
