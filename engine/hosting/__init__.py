"""The engine as a process: its main loop, its lock, and the three ways it comes to run."""
