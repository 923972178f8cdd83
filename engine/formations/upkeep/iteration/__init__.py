"""Finding the one thing most worth improving in a project, and improving it."""
