"""Installing, on this machine, what has just been pushed or released."""
