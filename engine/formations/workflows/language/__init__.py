"""What a workflow file may say, and checking that it makes sense. Nothing here runs a node."""
