"""What each type of node does when a run reaches it."""
