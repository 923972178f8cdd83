"""The ecosystems, and how each spells a package's name."""

import re
from enum import StrEnum


class Ecosystem(StrEnum):
    CARGO = "cargo"
    GO = "go"
    HEX = "hex"
    MAVEN = "maven"
    NPM = "npm"
    PYPI = "pypi"
    SWIFTPM = "swiftpm"


def canonical(ecosystem: Ecosystem, package: str) -> str:
    """One spelling for the names that manifests, holds and scanners give to one package."""
    name = package.strip().lower()
    match ecosystem:
        case Ecosystem.PYPI | Ecosystem.CARGO:
            return re.sub(r"[-_.]+", "-", name)
        case Ecosystem.GO:
            # Each major has a path of its own, and is still the same module to its users.
            return re.sub(r"[./]v\d+$", "", name)
        case Ecosystem.SWIFTPM:
            # A package's identity is the last part of its address.
            return re.split("[/:]", name.rstrip("/"))[-1].removesuffix(".git")
    return name
