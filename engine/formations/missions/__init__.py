"""Outcomes that take many tasks: campaigns, and the initiatives that steer them."""
