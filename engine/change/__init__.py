"""The one pipeline from an objective to trunk.

`pipeline.next_stage` says what follows what, `stages/` has a block for each stage, `routing` is
what formations and stages call to move a change on, and `ending` is where every change stops.

The stages do their work through `worktree/`, `gates`, `guards/` and `landing/`, in that order.
"""
