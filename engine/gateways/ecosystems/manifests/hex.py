"""`mix.exs` and `mix.lock`. They are Elixir, which is matched here and never run."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from engine.gateways.ecosystems.manifests.reader import (
    NOT_FROM_A_REGISTRY,
    Declared,
    Locked,
    Lockfile,
)
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside

ECOSYSTEM = Ecosystem.HEX
MANIFEST = "mix.exs"
LOCKFILES: Sequence[str] = ("mix.lock",)
OTHER_FILES: Sequence[str] = ()

_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|#.*')
_ATTRIBUTE = re.compile(r'^\s*(@\w+)\s+("[^"\n]*")', re.MULTILINE)
_DEPS = re.compile(r"^([ \t]*)defp? \w*deps\b.*?^\1end\b", re.MULTILINE | re.DOTALL)
_TUPLE = re.compile(r"\{\s*:(\w+)\s*,\s*([^{}]*)[{}]")
_PATTERN_ENDS = re.compile(r"\s*(?:=(?![=>])|->|<-|when\b)")
_RESULTS = ("ok", "error", "cont", "halt")
_REQUIREMENT = re.compile(r'"((?:[~<>=!]+\s*)?\d+\.\d[^"]*)"')
_PIN = re.compile(r'^\s*"(\w+)"\s*(?::|=>)\s*\{:(\w+),\s*(.*)', re.MULTILINE)
_HEX_PIN = re.compile(r':"?(\w+)"?,\s*"([^"]+)"(?:.*\],\s*"([^"]+)")?')


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    source = _COMMENT.sub(lambda found: found[1] or "", tree.text(manifest))
    attributes = dict(_ATTRIBUTE.findall(source))
    source = re.sub(r"@\w+", lambda found: attributes.get(found[0], found[0]), source)
    listed = "".join(found[0] for found in _DEPS.finditer(source))
    for found in _TUPLE.finditer(source):
        name, rest = found.groups()
        if re.search(r"\b(path|in_umbrella):", rest) or _is_other_code(source, found):
            continue
        if re.search(r"\b(git|github):", rest):
            yield Declared(name, problem=NOT_FROM_A_REGISTRY)
        elif requirement := _REQUIREMENT.match(rest):
            yield Declared(name, requirement[1])
        elif found[0] in listed:
            yield Declared(name, problem="its requirement is not written out in mix.exs")


def _is_other_code(source: str, found: re.Match[str]) -> bool:
    """A pattern, or a function's result. `ok` is also a package, so a list may hold that."""
    if _PATTERN_ENDS.match(source, found.end()):
        return True
    before, after = source[: found.start()].rstrip()[-1:], source[found.end() :].lstrip()[:1]
    is_listed = before in ("[", ",") and after in (",", "]")
    return found[1] in _RESULTS and not (is_listed and re.match(r'"|git(hub)?:', found[2]))


def lock(tree: Tree, lockfile: str) -> Lockfile:
    text = tree.text(lockfile)
    if not text.lstrip().startswith("%{") or "<<<<<<<" in text:
        raise ValueError("it is not a map of packages")
    pins = {name: _locked(name, kind, rest) for name, kind, rest in _PIN.findall(text)}
    umbrella = re.search(r'apps_path:\s*"([^"]+)"', tree.text(beside(lockfile, MANIFEST)))
    apps = beside(lockfile, umbrella[1]) if umbrella else None
    members = [
        manifest
        for manifest in tree.named(MANIFEST)
        if posixpath.dirname(posixpath.dirname(manifest)) == apps
    ]
    owners = (beside(lockfile, MANIFEST), *members)
    placed = {(manifest, name): pin for manifest in owners for name, pin in pins.items()}
    return Lockfile(list(pins.values()), members, placed)


def _locked(name: str, kind: str, rest: str) -> Locked:
    pin = _HEX_PIN.match(rest) if kind == "hex" else None
    return Locked(pin[1], pin[2], pin[3] or "hexpm") if pin else Locked(name, "", source=None)
