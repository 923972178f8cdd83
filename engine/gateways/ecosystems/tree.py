"""The manifests of one commit, read through git so that nobody's working files matter."""

import posixpath
import tempfile
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from engine.gateways.git import Repository
from stores.formats import limits
from stores.record import Json

# Readers index into parsed files freely, so a file of another shape raises one of these.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

_NOT_THE_PROJECTS_OWN = {
    *("node_modules", "deps", "site-packages", "venv", "pods"),
    *("target", "_build", "build", "dist"),
    *("fixtures", "__fixtures__", "testdata"),
}
_VENDOR_FOLDERS = {"vendor", "third_party"}


@dataclass(frozen=True)
class Tree:
    files: Mapping[str, bytes]
    vendored: Collection[str] = ()

    @classmethod
    async def read(cls, repository: Repository, commit: str, names: Collection[str]) -> "Tree":
        """Only the files with these names."""
        listed = await repository.git.read_list("ls-tree", "-r", "-z", "--name-only", commit)
        paths = [path for path in listed if posixpath.basename(path) in names and _counts(path)]
        vendored = {path for path in paths if _VENDOR_FOLDERS.intersection(path.split("/"))}
        if paths and any(posixpath.basename(path) == ".gitattributes" for path in listed):
            vendored |= await _marked_vendored(repository, commit, paths)
        files = dict.fromkeys(vendored, b"")
        for path in sorted(set(paths) - vendored):
            files[path] = await repository.file_at(commit, path) or b""
        return cls(files, vendored)

    def named(self, name: str, below: str = "") -> list[str]:
        found = (path for path in self.files if posixpath.basename(path) == name)
        return sorted(path for path in found if not below or path.startswith(f"{below}/"))

    def above(self, path: str, name: str) -> Iterator[str]:
        """The files of that name beside `path` and in each folder above it, nearest first."""
        while path:
            path = posixpath.dirname(path)
            if (found := posixpath.join(path, name)) in self.files:
                yield found

    def text(self, path: str) -> str:
        return self.files.get(path, b"").decode("utf-8-sig", errors="replace")

    def toml(self, path: str) -> Json:
        # Reading through git drops a final newline, which leaves half of a CRLF.
        return tomllib.loads(self.text(path).rstrip())

    def json(self, path: str) -> Json:
        return dict(limits.load_json(self.files[path]))


def beside(path: str, *parts: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), *parts))


def _counts(path: str) -> bool:
    folders = path.split("/")[:-1]
    hidden = {name for name in folders if name.startswith(".")} - {".cargo", ".swiftpm"}
    return not hidden and _NOT_THE_PROJECTS_OWN.isdisjoint(name.lower() for name in folders)


async def _marked_vendored(repository: Repository, commit: str, paths: list[str]) -> set[str]:
    # Before 2.40, git reads a commit's attributes only by way of an index.
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        await repository.git.read("read-tree", commit, env=index)
        asked = ("check-attr", "--cached", "-z", "linguist-vendored", "--", *paths)
        fields = (await repository.git.read(*asked, env=index)).split("\0")
    marks = zip(fields[0::3], fields[2::3], strict=False)
    return {path for path, value in marks if value in ("set", "true")}
