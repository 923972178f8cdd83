"""Getting a checked commit onto trunk, directly or by pull request."""
