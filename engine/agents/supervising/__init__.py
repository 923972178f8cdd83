"""Watching an agent at work, with a rule that is free and with a second agent that is not."""
