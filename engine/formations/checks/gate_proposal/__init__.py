"""Working out gates for a project that has none, and proving them on its trunk."""
