"""The nightly cycle: every project's own actions, through the queue, and then one summary."""
