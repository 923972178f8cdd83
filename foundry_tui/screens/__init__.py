"""A folder or a file for each screen, with its stylesheet beside it."""
