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
DYNAMIC = "a build backend computes its dependencies, and no uv.lock records them"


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
    if computed := _computed(document):
        yield from _as_built(tree, manifest, computed)


def requirement_files(tree: Tree, manifest: str) -> list[str]:
    """Those that its dynamic dependencies are taken from, unless uv has locked the result."""
    document = tree.toml(manifest)
    if not (computed := _computed(document)) or _recorded(tree, manifest) is not None:
        return []
    return [beside(manifest, it) for key in computed for it in _files_for(document, key)]


def lock(tree: Tree, lockfile: str) -> Lockfile:
    document = tree.toml(lockfile)
    entries = document.get("package", [])
    if lockfile.endswith("poetry.lock"):
        python = document.get("metadata", {}).get("python-versions", "")
        return Lockfile([_locked_by_poetry(entry) for entry in entries], runtime=python)
    folders = filter(None, map(_folder_of, entries))
    return Lockfile(
        [_locked_by_uv(entry) for entry in entries],
        members=[beside(lockfile, folder, MANIFEST) for folder in folders],
        runtime=document.get("requires-python", ""),
    )


def _computed(document: Json) -> list[str]:
    """The lists that are left to the build backend. Poetry takes them from its own tables."""
    dynamic = document.get("project", {}).get("dynamic", [])
    by_poetry = "dependencies" in document.get("tool", {}).get("poetry", {})
    return [
        it for it in ("dependencies", "optional-dependencies") if it in dynamic and not by_poetry
    ]


def _as_built(tree: Tree, manifest: str, computed: Sequence[str]) -> Iterator[Declared]:
    recorded = _recorded(tree, manifest)
    for entry in recorded or ():
        yield Declared(entry["name"], entry.get("specifier", ""), dynamic=True)
    for key in computed if recorded is None else ():
        if not _files_for(tree.toml(manifest), key):
            yield Declared(key, problem=DYNAMIC, dynamic=True)


def _recorded(tree: Tree, manifest: str) -> list[Json] | None:
    """What the backend told uv."""
    for lockfile in tree.above(manifest, "uv.lock"):
        for entry in tree.toml(lockfile).get("package", []):
            if (folder := _folder_of(entry)) and beside(lockfile, folder, MANIFEST) == manifest:
                return list(entry.get("metadata", {}).get("requires-dist", []))
    return None


def _files_for(document: Json, key: str) -> list[str]:
    """As setuptools and hatch-requirements-txt name them."""
    tools = document.get("tool", {})
    stated = tools.get("setuptools", {}).get("dynamic", {}).get(key, {})
    hook = tools.get("hatch", {}).get("metadata", {}).get("hooks", {}).get("requirements_txt", {})
    if key == "dependencies":
        named = [stated.get("file", []), hook.get("files", []), hook.get("filename", [])]
    else:
        named = [*(it.get("file", []) for it in stated.values()), *hook.get(key, {}).values()]
    return [path for it in named for path in ([it] if isinstance(it, str) else it)]


def _folder_of(entry: Json) -> str | None:
    source: dict[str, str] = entry.get("source", {})
    return source.get("editable") or source.get("virtual")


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
