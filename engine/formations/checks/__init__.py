"""Finding out whether things work: a project's gates, and an engine."""
