"""Taking stock of files without a repository."""

from engine.gateways.ecosystems.discovery import take_stock
from engine.gateways.ecosystems.tree import Tree


def stock(files):
    encoded = {path: t if isinstance(t, bytes) else t.encode() for path, t in files.items()}
    return take_stock(Tree(encoded))


def locked(inventory):
    return {each.package: (each.locked, *each.constraints) for each in inventory.dependencies}


def reasons(inventory):
    return {each.package or each.scope: each.reason for each in inventory.unclassified}
