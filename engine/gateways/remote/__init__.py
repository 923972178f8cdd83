"""Running a keyed process on a pool's worker. Imported only once a pool is in use.

The engine's worktree stays the truth. Before a command its files go to a checkout on the worker,
and the command's edits come back to it, so nothing above this package knows where a command ran.
`frames`, `trees` and `worker` also run there, and import only the standard library.
"""
