"""The evidence loop: a completion gate for work done by hand. It has events, and no blocks."""
