"""What an import did, and what it could not do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from stores.errors import SettingsError
from stores.record import Json
from stores.text import one_line

MOST_FAULTS = 50
_PARTS = (
    *("settings", "work_items", "campaigns", "initiatives", "findings", "events"),
    *("traces", "files"),
)


@dataclass
class ImportCounts:
    added: int = 0
    present: int = 0
    bad: int = 0

    def count(self, added: bool) -> None:
        self.added += added
        self.present += not added


@dataclass
class ImportReport:
    tallies: dict[str, ImportCounts] = field(
        default_factory=lambda: {it: ImportCounts() for it in _PARTS}
    )
    faults: list[str] = field(default_factory=list)
    """The first few of the bad lines and records."""
    unreadable: list[str] = field(default_factory=list)
    """Whole files."""
    notes: list[str] = field(default_factory=list)
    not_kept: dict[str, int] = field(default_factory=dict)
    """Keys of records that came in, as `part.key`, and how often each had no place here."""
    left_in_place: list[str] = field(default_factory=list)
    """What the old home holds besides."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lose(self, part: str, *keys: str) -> None:
        for name in (f"{part}.{key}" for key in keys):
            self.not_kept[name] = self.not_kept.get(name, 0) + 1

    @property
    def bad(self) -> int:
        return sum(tally.bad for tally in self.tallies.values())

    @contextmanager
    def one_of(self, part: str) -> Iterator[ImportCounts]:
        """A line or a record that cannot be read is counted, and the import goes on."""
        try:
            yield self.tallies[part]
        except SettingsError as error:
            self.tallies[part].bad += 1
            if len(self.faults) < MOST_FAULTS:
                self.faults.append(one_line(str(error), 400))

    @contextmanager
    def one_file(self) -> Iterator[None]:
        try:
            yield
        except SettingsError as error:
            self.unreadable.append(one_line(str(error)))

    def to_output(self) -> Json:
        fields = asdict(self)
        tallies: Json = fields.pop("tallies")
        return tallies | fields
