"""`go.mod`, which is both the manifest and the lockfile."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.manifests.reader import Declared, Locked, Lockfile
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside

ECOSYSTEM = Ecosystem.GO
MANIFEST = "go.mod"
LOCKFILES: Sequence[str] = (MANIFEST,)
OTHER_FILES: Sequence[str] = ("go.work",)

_TOKEN = re.compile(r'//.*|"[^"]*"|`[^`]*`|[()]|(?:(?!//)[^\s()])+')
_VERB = re.compile(r"[a-z]+")
_MODULE = re.compile(r"(?!.*\.\.)\w[\w.~/+-]*", re.ASCII)


@dataclass(frozen=True)
class _Required:
    module: str
    version: str
    is_direct: bool
    stand_in: Sequence[str]
    """What replaces it, if anything: a folder, or a module and its version."""

    @property
    def is_local(self) -> bool:
        return len(self.stand_in) == 1


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    """go.mod states only a minimum, so the patches of that release stand for a range."""
    for it in _required(tree, manifest):
        if it.is_direct and not it.is_local:
            problem = f"go.mod replaces it with {' '.join(it.stand_in)}" if it.stand_in else None
            yield Declared(it.module, ".".join([*it.version.split(".")[:2], "x"]), problem)


def lock(tree: Tree, lockfile: str) -> Lockfile:
    packages = [
        Locked(it.module, it.version, local=it.is_local) for it in _required(tree, lockfile)
    ]
    return Lockfile(packages, placed={(lockfile, each.package): each for each in packages})


def excluded(tree: Tree, manifest: str) -> set[tuple[str, ...]]:
    """Each is a module and a version."""
    return {tuple(words) for words, _ in _directives(tree.text(manifest), "exclude")}


def workspace_members(tree: Tree) -> Iterator[str]:
    for workspace in set(tree.named("go.work")).intersection(tree.own):
        try:
            used = list(_directives(tree.text(workspace), "use"))
        except ValueError:
            continue  # Its modules are then read, or named, as if it were not there.
        yield from (beside(workspace, *words, MANIFEST) for words, _ in used)


def _required(tree: Tree, manifest: str) -> Iterator[_Required]:
    text = tree.text(manifest)
    replaced = (words for words, _ in _directives(text, "replace"))
    rules = {tuple(it[: it.index("=>")]): it[it.index("=>") + 1 :] for it in replaced}
    for words, comment in _directives(text, "require"):
        if len(words) != 2 or not _MODULE.fullmatch(words[0]):
            raise ValueError(f"'require {' '.join(words)}' is not a module and its version")
        module, version = words
        if versions.read(ECOSYSTEM, version) is None:
            raise ValueError(f"{module} is at '{version}'; run `go mod tidy`")
        is_direct = not re.match(r"//\s*indirect\s*(;|$)", comment)
        stand_in = rules.get((module, version)) or rules.get((module,), [])
        yield _Required(module, version, is_direct, stand_in)


def _directives(text: str, wanted: str) -> Iterator[tuple[list[str], str]]:
    """The words of each, whether it stands alone or in a block, and its comment."""
    block = None
    for number, line in enumerate(text.splitlines(), start=1):
        tokens = _TOKEN.findall(line)
        comment = tokens.pop() if tokens and tokens[-1].startswith("//") else ""
        words = [token.strip('"`') for token in tokens]
        if not words or words[1:] == ["(", ")"]:
            continue
        if block and words == [")"]:
            block = None
        elif not block and not _VERB.fullmatch(words[0]):
            raise ValueError(f"line {number} is not a directive")
        elif not block and words[1:] == ["("]:
            block = words[0]
        elif (block or words.pop(0)) == wanted:
            yield words, comment
    if block:
        raise ValueError(f"its {block} block is not closed")
