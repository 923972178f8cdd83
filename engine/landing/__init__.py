"""The one way to change a repository: a worktree, a checked commit, and a fast-forward of trunk.

In order: `trunk` picks the base, `workspace` and `provisions` make the worktree, `capture` saves
what was done in it, `sealing` and `checking` make and gate the commit, `land` moves trunk, and
`put_away` leaves either nothing behind or a branch.
"""
