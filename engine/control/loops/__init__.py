"""The evidence loop: a completion gate for work done by hand. It needs no engine."""
