"""Waiting for a person to merge or close what `landing: pr` has proposed."""
