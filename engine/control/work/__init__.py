"""The queue: submitting work, reading it, steering it and following it up."""
