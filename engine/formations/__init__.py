"""Formations: the behaviours that blocks add up to. Each is a folder, registered in `catalog`."""
