"""Bundles, briefs and reports, which are copied, and the folders that are only named."""

import filecmp
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.control.host.rust_home import MOVED_BY, WATERMARK
from engine.control.importing.places import OldPlaces
from engine.control.importing.report import ImportReport
from stores.errors import SettingsError
from stores.home import MOVABLE, Home
from stores.recovery.archive import folders_of

_BUNDLE = "bundle:"
_COPIED = (
    *("preserved", "initiatives", "audits", "digests", "ops-digests"),
    *("reconcile", "supply-chain", "triage"),
)


@dataclass(frozen=True)
class Copies:
    """Where files are now, by their paths below the folder that held them."""

    bundles: Mapping[Path, Path]
    briefs: Mapping[Path, Path]

    def with_bundles(self, value: Any, report: ImportReport) -> Any:
        """A record, with each of its references to a bundle leading to the copy."""
        if isinstance(value, list):
            return [self.with_bundles(each, report) for each in value]
        if not isinstance(value, dict):
            return value
        return {
            key: self._bundle(each, report)
            if key.endswith("_ref") and isinstance(each, str) and each.startswith(_BUNDLE)
            else self.with_bundles(each, report)
            for key, each in value.items()
        }

    def brief(self, recorded: Path) -> Path:
        return _copy_of(recorded, self.briefs) or recorded

    def _bundle(self, ref: str, report: ImportReport) -> str:
        recorded = Path(ref.removeprefix(_BUNDLE))
        if copy := _copy_of(recorded, self.bundles):
            return f"{_BUNDLE}{copy}"
        if not recorded.is_file():
            report.note(f"The bundle {recorded} is gone, so its work cannot be resumed.")
        return ref


NO_COPIES = Copies({}, {})


def _copy_of(recorded: Path, copies: Mapping[Path, Path]) -> Path | None:
    """By the end of its path, because the old home may have come from another host."""
    tails = (Path(*recorded.parts[start:]) for start in range(len(recorded.parts)))
    return next((copies[tail] for tail in tails if tail in copies), None)


def copy_files(places: OldPlaces, home: Home, report: ImportReport) -> Copies:
    copied: dict[str, dict[Path, Path]] = {name: {} for name in _COPIED}
    for name, source, within in _files_in(places):
        target = folders_of(home)[name] / within
        with report.one_of("files") as tally:
            tally.count(_copy(source, target))
            copied[name][within] = target
    return Copies(copied["preserved"], copied["initiatives"])


def _files_in(places: OldPlaces) -> list[tuple[str, Path, Path]]:
    return [
        (name, path, path.relative_to(folder))
        for name in _COPIED
        for folder in places.all_of(name)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not any(it.startswith(".") for it in path.relative_to(folder).parts)
    ]


def _copy(source: Path, target: Path) -> bool:
    """Whether it is new. A kill leaves no half of a file under the real name."""
    try:
        if target.exists():
            if not filecmp.cmp(source, target):
                raise SettingsError(f"{source}: {target} is here already, and differs")
            return False
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.copy2(source, partial := target.with_name(f".{target.name}.importing"))
        partial.replace(target)
    except OSError as error:
        raise SettingsError(f"{source}: {error.strerror}") from None
    return True


def left_in_place(places: OldPlaces) -> Iterator[Path]:
    """Whatever the folder holds that no part of the import reads."""
    read = {*MOVABLE, *MOVED_BY, *_COPIED, WATERMARK} - {"worktrees"}
    for path in sorted({*places.folder.iterdir(), *places.all_of("worktrees")}):
        if path.name not in read and path.suffix != ".lock" and not path.name.startswith("."):
            yield path
