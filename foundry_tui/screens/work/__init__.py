"""What needs the owner, what is running, what waits and what has settled."""
