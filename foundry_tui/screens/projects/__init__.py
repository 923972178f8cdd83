"""The registered repositories and their health."""
