"""Following a pull request until it merges.

Its item waits, holding nothing. `poll` looks at the forge, and wakes it if `rules` find something
to do. Faults begin a `revision`: further attempts of the same item through the usual stages, which
`pushing` puts on top of the pull request and `answers` tells of. Then the item waits again.
"""
