"""The manifests of one commit, read through git so that nobody's working files matter."""

import codecs
import posixpath
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import tomli

from engine.gateways.git import Repository
from stores.formats import limits
from stores.record import Json

# Readers index into parsed files freely, so a file of another shape raises one of these.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

_NEVER_ITS_OWN = {
    **dict.fromkeys(
        ["node_modules", "site-packages", "venv", ".venv", "pods"], "installed dependencies"
    ),
    **dict.fromkeys(["fixtures", "__fixtures__", "testdata"], "test data"),
}
_SELDOM_ITS_OWN = {"deps", "target", "_build", "build", "dist"}
_VENDOR_FOLDERS = {"vendor", "third_party"}


@dataclass(frozen=True)
class Tree:
    files: Mapping[str, bytes]
    vendored: Collection[str] = ()
    ignored: Collection[str] = ()
    """Installed dependencies and test data, which are not among `files`."""
    dangling: Collection[str] = ()
    """Symlinks to nothing that the commit has, which are empty among `files`."""

    @classmethod
    async def read(
        cls, repository: Repository, commit: str, wanted: Callable[[str], bool]
    ) -> "Tree":
        listed = await repository.git.read_list("ls-tree", "-r", "-z", "--name-only", commit)
        ignored = {path for path in filter(wanted, listed) if _folder_in(path, _NEVER_ITS_OWN)}
        paths = [path for path in filter(wanted, listed) if path not in ignored]
        vendored = {path for path in paths if _VENDOR_FOLDERS.intersection(path.split("/"))}
        if paths and any(posixpath.basename(path) == ".gitattributes" for path in listed):
            vendored |= await _marked_vendored(repository, commit, paths)
        tree = cls(dict.fromkeys(vendored, b""), vendored, ignored)
        return await tree._with(repository, commit, set(paths) - vendored)

    async def adding(self, repository: Repository, commit: str, paths: Collection[str]) -> "Tree":
        """With those of these that the commit has, wherever they are."""
        listed = await repository.git.read_list("ls-tree", "-r", "-z", "--name-only", commit)
        return await self._with(repository, commit, set(paths).intersection(listed))

    async def _with(self, repository: Repository, commit: str, paths: Collection[str]) -> "Tree":
        added = {path: await repository.file_at(commit, path) for path in sorted(paths)}
        return replace(
            self,
            files={**self.files, **{path: content or b"" for path, content in added.items()}},
            dangling={*self.dangling, *(path for path in added if added[path] is None)},
        )

    @cached_property
    def aside(self) -> frozenset[str]:
        """The files that are the project's own only if one of its own says so."""
        return frozenset(filter(set_aside, self.files))

    @cached_property
    def own(self) -> list[str]:
        return sorted(self.files.keys() - self.aside - set(self.vendored))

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
        content = self.files.get(path, b"")
        # PowerShell's `pip freeze > requirements.txt` writes UTF-16, and pip reads it.
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_wide and len(content) % 2:  # Git's reader took half of the final newline.
            content = content[:-1]
        return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")

    def toml(self, path: str) -> Json:
        """Version 1.1, which Cargo and uv accept and the standard library does not."""
        # Reading through git drops a final newline, which leaves half of a CRLF.
        return tomli.loads(self.text(path).rstrip())

    def json(self, path: str) -> Json:
        return dict(limits.load_json(self.files[path]))


def beside(path: str, *parts: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), *parts))


def set_aside(path: str) -> tuple[str, str] | None:
    """What to call a file that is passed over for where it is, and why it is."""
    if folder := _folder_in(path, _NEVER_ITS_OWN):
        return f"{folder}/", _NEVER_ITS_OWN[posixpath.basename(folder).lower()]
    if _folder_in(path, _SELDOM_ITS_OWN):
        return path, "in a folder for build output, and in no workspace"
    hidden = {name for name in path.split("/")[:-1] if name.startswith(".")}
    if hidden - {".cargo", ".swiftpm"}:
        return path, "in a hidden folder, and in no workspace"
    return None


def vendor_folder(path: str) -> str:
    """What to call a vendored file, so that a folder of hundreds is named once."""
    folder = _folder_in(path, _VENDOR_FOLDERS)
    return f"{folder}/" if folder else path


def _folder_in(path: str, names: Collection[str]) -> str | None:
    """The outermost folder above it that has one of these names."""
    folders = path.split("/")[:-1]
    depths = (depth for depth, name in enumerate(folders, start=1) if name.lower() in names)
    return next(("/".join(folders[:depth]) for depth in depths), None)


async def _marked_vendored(repository: Repository, commit: str, paths: list[str]) -> set[str]:
    # Before 2.40, git reads a commit's attributes only by way of an index.
    with tempfile.TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        await repository.git.read("read-tree", commit, env=index)
        asked = ("check-attr", "--cached", "-z", "linguist-vendored", "--", *paths)
        fields = (await repository.git.read(*asked, env=index)).split("\0")
    marks = zip(fields[0::3], fields[2::3], strict=False)
    return {path for path, value in marks if value in ("set", "true")}
