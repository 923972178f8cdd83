"""`pyproject.toml`, with `uv.lock` or `poetry.lock`."""

from collections.abc import Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement

from engine.gateways.ecosystems.manifests.reader import Declared, Locked, Lockfile
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside
from stores.record import Json

ECOSYSTEM = Ecosystem.PYPI
MANIFEST = "pyproject.toml"
LOCKFILES: Sequence[str] = ("uv.lock", "poetry.lock")
OTHER_FILES: Sequence[str] = ("uv.toml",)


def declared(tree: Tree, manifest: str) -> Iterator[Declared]:
    document = tree.toml(manifest)
    project, tools = document.get("project", {}), document.get("tool", {})
    lists = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *document.get("dependency-groups", {}).values(),
        tools.get("uv", {}).get("dev-dependencies", []),
    ]
    # An entry that is no string includes another group.
    yield from (_required(line) for lines in lists for line in lines if isinstance(line, str))
    yield from _by_poetry(tools.get("poetry", {}))


def lock(tree: Tree, lockfile: str) -> Lockfile:
    document = tree.toml(lockfile)
    entries = document.get("package", [])
    if lockfile.endswith("poetry.lock"):
        python = document.get("metadata", {}).get("python-versions", "")
        return Lockfile([_locked_by_poetry(entry) for entry in entries], runtime=python)
    sources = [entry.get("source", {}) for entry in entries]
    folders = filter(None, (each.get("editable") or each.get("virtual") for each in sources))
    return Lockfile(
        [_locked_by_uv(entry) for entry in entries],
        members=[beside(lockfile, folder, MANIFEST) for folder in folders],
        runtime=document.get("requires-python", ""),
    )


def _required(line: str) -> Declared:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return Declared(line.partition("@")[0], problem="it is not a valid requirement")
    return Declared(requirement.name, str(requirement.specifier))


def _by_poetry(poetry: Json) -> Iterator[Declared]:
    groups = (group.get("dependencies", {}) for group in poetry.get("group", {}).values())
    for table in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *groups):
        for name, stated in table.items():
            options = stated if isinstance(stated, list) else [stated]
            ranges = (o if isinstance(o, str) else o.get("version", "*") for o in options)
            if name != "python":
                yield Declared(name, " || ".join(ranges))


def _locked_by_uv(entry: Json) -> Locked:
    source = entry.get("source", {})
    local = not {"editable", "virtual", "directory", "path"}.isdisjoint(source)
    return Locked(entry["name"], entry.get("version", ""), source.get("registry"), local)


def _locked_by_poetry(entry: Json) -> Locked:
    source = entry.get("source", {"type": "legacy", "url": ""})
    # The fragment carries the source's name, under which Poetry keeps its credentials.
    index = source["url"] and f"{source['url']}#{source.get('reference', '')}"
    local = source["type"] in ("directory", "file")
    registry = index if source["type"] == "legacy" else None
    return Locked(entry["name"], entry["version"], registry, local)
