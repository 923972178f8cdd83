"""Following one advisory through the last release and trunk, and having an agent remove it."""
