"""Reading a folder of units, and finding what is wrong with it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from engine.formations.buckets.status import Status
from engine.formations.buckets.unit_file import Keys, Unit, UnitError, read_unit, same_id
from stores.errors import InvalidInput
from stores.record import Record
from stores.text import storable

_TYPO = 0.75


class Remark(Record):
    file: str
    message: str
    is_fault: bool = True

    def __str__(self) -> str:
        return f"{self.file}: {self.message}"


@dataclass(frozen=True)
class Survey:
    units: list[Unit]
    """Those that could be read, in id order."""
    remarks: list[Remark]

    @property
    def faults(self) -> list[Remark]:
        return [remark for remark in self.remarks if remark.is_fault]

    @property
    def warnings(self) -> list[Remark]:
        return [remark for remark in self.remarks if not remark.is_fault]

    @property
    def wanted(self) -> list[Unit]:
        return [unit for unit in self.units if why_not_wanted(unit) is None]


def why_not_wanted(unit: Unit) -> str | None:
    if unit.keys.status != Status.OPEN:
        return f"its status is {unit.keys.status}"
    return "it is marked foundry_skip" if unit.keys.foundry_skip else None


def survey(folder: Path, glob: str) -> Survey:
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a directory.")
    matching = (it for it in folder.iterdir() if fnmatchcase(it.name.lower(), glob.lower()))
    visible = (it for it in matching if not it.name.startswith(".") and not it.is_dir())
    paths = sorted(visible, key=lambda path: path.stem.casefold())
    if not paths:
        raise InvalidInput(f"No file in {folder} matches {glob}. --glob names another pattern.")
    places = {same_id(path.stem): place for place, path in enumerate(paths)}
    units, remarks = [], []
    for path in paths:
        try:
            units.append(read_unit(path))
        except UnitError as error:
            remarks += [Remark(file=storable(path.name), message=it) for it in error.faults]
        else:
            remarks += [*_on_spelling(units[-1]), *_on_dependencies(units[-1], places)]
    return Survey(units, [*remarks, *_on_order(paths)])


def _on_spelling(unit: Unit) -> Iterator[Remark]:
    """Other statuses and other keys are the owner's business, unless they look like a slip."""
    file, status = unit.path.name, unit.keys.status
    if status not in tuple(Status):
        if meant := get_close_matches(status, Status, n=1, cutoff=_TYPO):
            yield Remark(
                file=file, message=f"unknown status '{status}'; did you mean '{meant[0]}'?"
            )
        else:
            yield _warning(file, f"unknown status '{status}', so it is not taken")
    absent = Keys.model_fields.keys() - unit.keys.model_fields_set
    for key in unit.keys.model_extra or ():
        for nearest in get_close_matches(key, absent, n=1, cutoff=_TYPO):
            yield _warning(file, f"the key '{key}' is kept and not read; did you mean '{nearest}'?")


def _on_dependencies(unit: Unit, places: Mapping[str, int]) -> Iterator[Remark]:
    file, own = unit.path.name, places[same_id(unit.id)]
    for name in unit.keys.depends_on:
        place = places.get(same_id(name))
        if place is None:
            yield Remark(file=file, message=f"it depends on {name}, which is not in this bucket")
        elif place == own:
            yield Remark(file=file, message="it depends on itself")
        elif place > own:
            yield _warning(file, f"it depends on {name}, which sorts later and so runs after it")


def _on_order(paths: list[Path]) -> Iterator[Remark]:
    def by_number(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem.casefold())

    for first, second in pairwise(paths):
        name, other = storable(second.name), storable(first.name)
        if first.stem.casefold() == second.stem.casefold():
            yield Remark(file=name, message=f"it has the same id as {other}")
        elif by_number(second) < by_number(first):
            yield _warning(name, f"ids sort as text, so it runs after {other}. Pad the numbers")


def _warning(file: str, message: str) -> Remark:
    return Remark(file=file, message=message, is_fault=False)
