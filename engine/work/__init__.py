"""The work queue: admission, pacing and settlement."""
