"""Draining a folder of written units onto a local branch, one ordinary task at a time."""
