"""Campaigns: defining them, the owner's controls, and reading them."""
