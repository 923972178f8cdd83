"""GitHub and GitHub Enterprise, through `gh` and its login."""
