"""The manifests that Foundry knows by name and cannot read."""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from engine.gateways.ecosystems.inventory import Unclassified
from engine.gateways.ecosystems.names import Ecosystem
from engine.gateways.ecosystems.tree import MISSHAPEN, Tree, beside
from stores.reports.advisories import SkippedManifest

OTHER_FILES = (".gitmodules",)

_GRADLE = ("build.gradle", "build.gradle.kts")
_SETUPTOOLS = ("setup.py", "setup.cfg")
_NO_CATALOG = "Gradle is classified only from a version catalog, gradle/libs.versions.toml"
_NO_LOCKFILE = "Python is classified only from uv.lock, poetry.lock or requirements files"
# A name that starts with a dot is an extension.
_NO_CLASSIFIER = {
    "Bazel": ("MODULE.bazel",),
    "Bower": ("bower.json",),
    "C and C++": ("CMakeLists.txt", "conanfile.txt", "conanfile.py", "vcpkg.json"),
    "Carthage": ("Cartfile",),
    "Clojure": ("deps.edn", "project.clj"),
    "CocoaPods": ("Podfile",),
    "conda": ("conda.yml", "conda.yaml", "pixi.toml"),
    "Crystal": ("shard.yml",),
    "Dart": ("pubspec.yaml",),
    "Deno": ("deno.json", "deno.jsonc"),
    "Elm": ("elm.json",),
    "Erlang": ("rebar.config",),
    "Gleam": ("gleam.toml",),
    "Haskell": ("stack.yaml", ".cabal"),
    "Julia": ("Project.toml",),
    "Maven builds": ("pom.xml",),
    ".NET": (".csproj", ".fsproj", ".vbproj", "packages.config"),
    "OCaml": (".opam",),
    "Perl": ("cpanfile",),
    "PHP": ("composer.json",),
    "R": ("renv.lock",),
    "Ruby": ("Gemfile", "gems.rb", ".gemspec"),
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
_PATTERNS: dict[str, tuple[Ecosystem | None, str]] = {
    r"(.*[-_.])?constraints.*\.txt": (Ecosystem.PYPI, "no requirements file names it with -c"),
    r"pylock(\..+)?\.toml|requirements.*\.lock": (Ecosystem.PYPI, _NO_LOCKFILE),
    r"environment([-_.].+)?\.ya?ml": (None, "Foundry has no classifier for conda"),
    r"(?!libs\.versions\.toml).+\.versions\.toml": (Ecosystem.MAVEN, _NO_CATALOG),
}
# Where a manifest that is read can list more. A star is any key.
_TABLES = {
    "pyproject.toml": (
        *("tool.flit.metadata.requires", "tool.pdm.dev-dependencies", "tool.rye.dev-dependencies"),
        *("tool.hatch.envs.*.dependencies", "tool.hatch.envs.*.extra-dependencies"),
        *("tool.pixi.dependencies", "tool.pixi.pypi-dependencies"),
    ),
    "Cargo.toml": ("dev_dependencies", "build_dependencies"),
}
_SUBMODULE = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


def is_manifest(path: str) -> bool:
    return _kind(path) is not None


def find(tree: Tree, read: Collection[str]) -> Iterator[Unclassified]:
    """`read` is the manifests that are accounted for."""
    for path in tree.own:
        if (kind := _kind(path)) and path not in read and not _is_covered(tree, path, read):
            yield Unclassified(scope=path, ecosystem=kind[0], reason=kind[1])


def passed_over(tree: Tree) -> Iterator[SkippedManifest]:
    """Submodules, and the lists that other tools keep in a manifest that is read."""
    for path in _SUBMODULE.findall(tree.text(".gitmodules")):
        yield SkippedManifest(path=f"{path}/", reason="a submodule, which is another repository")
    for path in (it for it in tree.own if posixpath.basename(it) in _TABLES):
        with suppress(*MISSHAPEN):  # It is reported when it is read for its own sake.
            document, tables = tree.toml(path), _TABLES[posixpath.basename(path)]
            if held := [it for it in tables if _holds(document, *it.split("."))]:
                yield SkippedManifest(path=path, reason=f"its {' and '.join(held)} went unread")


def _holds(value: object, *keys: str) -> bool:
    if not keys or not isinstance(value, dict):
        return bool(value) and not keys
    return any(_holds(it, *keys[1:]) for key, it in value.items() if keys[0] in (key, "*"))


def _kind(path: str) -> tuple[Ecosystem | None, str] | None:
    name = posixpath.basename(path)
    matched = (kind for pattern, kind in _PATTERNS.items() if re.fullmatch(pattern, name))
    return _KINDS.get(name) or _KINDS.get(posixpath.splitext(name)[1]) or next(matched, None)


def _is_covered(tree: Tree, path: str, read: Collection[str]) -> bool:
    name = posixpath.basename(path)
    if name in _GRADLE:
        return any(tree.above(path, "gradle/libs.versions.toml")) or (
            beside(path, "libs.versions.toml") in read
        )
    if name in _SETUPTOOLS:
        # Below the root, these names are also those of ordinary modules and of linters' settings.
        text, project = tree.text(path), beside(path, "pyproject.toml")
        if "_require" in text:
            return project in read and _describes_a_package(tree, project)
        is_certain = path == "setup.py" or re.search(r"(from|import) (setuptools|distutils)", text)
        return not is_certain or project in read
    # One build has a file of this name in every folder.
    return name == "CMakeLists.txt" and len(list(tree.above(path, name))) > 1


def _describes_a_package(tree: Tree, manifest: str) -> bool:
    """Otherwise it only configures tools, and setuptools' own files list the dependencies."""
    with suppress(*MISSHAPEN):
        document = tree.toml(manifest)
        return "project" in document or _holds(document, "tool", "poetry")
    return False
