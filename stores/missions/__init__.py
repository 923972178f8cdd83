"""Campaigns and initiatives."""
