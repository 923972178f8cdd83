"""A mission, turned into one task at a time until its evidence holds."""
