"""One work item in full."""
