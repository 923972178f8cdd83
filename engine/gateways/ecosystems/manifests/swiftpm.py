"""`Package.swift`, which is matched here and never run, and `Package.resolved`."""

import re
from collections.abc import Iterator, Sequence

from engine.gateways.ecosystems.manifests.reader import Declared, Locked, Lockfile
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.ecosystems.tree import Tree
from stores.record import Json

ECOSYSTEM = Ecosystem.SWIFTPM
MANIFEST = "Package.swift"
LOCKFILES: Sequence[str] = ("Package.resolved",)
OTHER_FILES: Sequence[str] = ("mirrors.json",)

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PACKAGE = re.compile(r"\.package\s*\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)")
_ADDRESSED = re.compile(r'\b(url|id):\s*"([^"]+)"\s*,\s*(.*?)(?:,\s*traits:.*)?\s*$', re.DOTALL)


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    source = _COMMENT.sub(lambda found: found[1] or "", tree.text(manifest))
    for arguments in _PACKAGE.findall(source):
        if found := _ADDRESSED.search(arguments):
            kind, address, requirement = found.groups()
            constraint = " ".join(requirement.split())
            yield Declared(canonical(ECOSYSTEM, address), constraint, _problem(kind, constraint))
        elif "path:" not in arguments:
            name = " ".join(arguments.split(",")[0].split())
            yield Declared(name, problem="its address is not written out in Package.swift")


def lock(tree: Tree, lockfile: str) -> Lockfile:
    document = tree.json(lockfile)
    return Lockfile([_locked(pin) for pin in document.get("object", document)["pins"]])


def _problem(kind: str, constraint: str) -> str | None:
    if kind == "id":
        return "it comes from a Swift package registry, and Foundry reads only Git tags"
    follows = re.match(r"\.?(branch|revision)", constraint)
    return f"it follows a {follows[1]}, not a version" if follows else None


def _locked(pin: Json) -> Locked:
    address = pin.get("location") or pin.get("repositoryURL") or pin["identity"]
    return Locked(canonical(ECOSYSTEM, address), pin["state"].get("version") or "", address)
