"""Asking each ecosystem's registry what has been published, where its own client would ask."""
