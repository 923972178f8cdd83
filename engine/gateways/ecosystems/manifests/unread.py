"""The manifests that Foundry knows by name and cannot read."""

import posixpath
from collections.abc import Collection, Iterator

from engine.gateways.ecosystems.inventory import Unclassified
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import Tree, beside

_GRADLE = ("build.gradle", "build.gradle.kts")
_SETUPTOOLS = ("setup.py", "setup.cfg")
_NO_CATALOG = "Gradle is classified only from a version catalog, gradle/libs.versions.toml"
_NO_LOCKFILE = "Python is classified only from uv.lock, poetry.lock or requirements files"
# A name that starts with a dot is an extension.
_NO_CLASSIFIER = {
    "C and C++": ("CMakeLists.txt", "conanfile.txt", "conanfile.py", "vcpkg.json"),
    "Clojure": ("deps.edn", "project.clj"),
    "CocoaPods": ("Podfile",),
    "conda": ("environment.yml", "environment.yaml", "pixi.toml"),
    "Dart": ("pubspec.yaml",),
    "Deno": ("deno.json", "deno.jsonc"),
    "Erlang": ("rebar.config",),
    "Gleam": ("gleam.toml",),
    "Haskell": ("stack.yaml", ".cabal"),
    "Maven builds": ("pom.xml",),
    ".NET": (".csproj", ".fsproj", ".vbproj", "packages.config"),
    "Perl": ("cpanfile",),
    "PHP": ("composer.json",),
    "Ruby": ("Gemfile", ".gemspec"),
    "Scala": ("build.sbt",),
    "Zig": ("build.zig.zon",),
}
_KINDS: dict[str, tuple[Ecosystem | None, str]] = {
    **dict.fromkeys(_GRADLE, (Ecosystem.MAVEN, _NO_CATALOG)),
    **dict.fromkeys([*_SETUPTOOLS, "Pipfile"], (Ecosystem.PYPI, _NO_LOCKFILE)),
    **{
        name: (None, f"Foundry has no classifier for {what}")
        for what, names in _NO_CLASSIFIER.items()
        for name in names
    },
}


def is_manifest(path: str) -> bool:
    return _kind(path) is not None


def find(tree: Tree, read: Collection[str]) -> Iterator[Unclassified]:
    """`read` is the manifests that are accounted for."""
    for path in tree.own:
        if (kind := _kind(path)) and not _is_covered(tree, path, read):
            yield Unclassified(scope=path, ecosystem=kind[0], reason=kind[1])


def _kind(path: str) -> tuple[Ecosystem | None, str] | None:
    return _KINDS.get(posixpath.basename(path)) or _KINDS.get(posixpath.splitext(path)[1])


def _is_covered(tree: Tree, path: str, read: Collection[str]) -> bool:
    name = posixpath.basename(path)
    if name in _GRADLE:
        return any(tree.above(path, "gradle/libs.versions.toml")) or (
            beside(path, "libs.versions.toml") in read
        )
    if name in _SETUPTOOLS:
        # Below the root, these names are also those of ordinary modules and of linters' settings.
        is_certain = path == "setup.py" or "_require" in tree.text(path)
        return not is_certain or beside(path, "pyproject.toml") in read
    # One build has a file of this name in every folder.
    return name == "CMakeLists.txt" and len(list(tree.above(path, name))) > 1
