"""Which holds are in force, and what each lets through."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from engine.gateways.ecosystems import versions
from engine.gateways.ecosystems.inventory import Inventory, Scope
from engine.gateways.ecosystems.names import Ecosystem, canonical
from engine.gateways.git import Repository
from stores.errors import SettingsError
from stores.record import Record
from stores.settings.document import parse, validate
from stores.settings.exemptions import HOLDS_FILE, DependencyHold, HoldsFile, lapse


class LapsedHold(Record):
    package: str
    max: str
    reason: str
    expires: str
    why: str

    @property
    def subject(self) -> str:
        return f"{self.package} at {self.max}"

    @property
    def remarks(self) -> str:
        return self.why + (self.reason and f" ({self.reason})")


@dataclass(frozen=True)
class Holds:
    active: tuple[DependencyHold, ...] = ()
    lapsed: tuple[LapsedHold, ...] = ()
    warning: str | None = None

    def on(self, ecosystem: Ecosystem, *names: str) -> DependencyHold | None:
        """The tightest active hold on a package that goes by any of these names."""
        known = {canonical(ecosystem, name) for name in names}
        matching = [
            hold
            for hold in self.active
            if hold.ecosystem in (None, ecosystem) and canonical(ecosystem, hold.package) in known
        ]
        # "1" lets more through than "1.9" does.
        return min(matching, key=lambda hold: (*_cap(hold), float("inf")), default=None)

    def idle(self, inventory: Inventory) -> Iterator[DependencyHold]:
        """Those that name nothing in any lockfile, which is how a misspelling shows."""
        known = {(it.ecosystem, name) for it in inventory.scopes for name in it.locked}
        known |= {(it.ecosystem, name) for it in inventory.dependencies for name in it.names}
        for hold in self.active:
            ecosystems = [Ecosystem(hold.ecosystem)] if hold.ecosystem else list(Ecosystem)
            if not any((it, canonical(it, hold.package)) in known for it in ecosystems):
                yield hold

    def passed(self, before: Inventory, scope: Scope) -> Iterator[tuple[str, str, DependencyHold]]:
        """Each package, direct or not, that is newly locked above its hold, with that version."""
        for name, locked in scope.locked.items():
            if hold := self.on(scope.ecosystem, name):
                new = sorted(locked - before.versions_of(scope.manifest, name))
                beyond = (each for each in new if not permits(hold, scope.ecosystem, each))
                yield from ((name, version, hold) for version in beyond)


def permits(hold: DependencyHold, ecosystem: Ecosystem, version: str) -> bool:
    cap, read = _cap(hold), versions.read(ecosystem, version)
    return read is not None and read.numbers[: len(cap)] <= cap


async def holds_at(repository: Repository, commit: str, today: date) -> Holds:
    return read_holds(await repository.file_at(commit, HOLDS_FILE), today)


def read_holds(content: bytes | None, today: date) -> Holds:
    try:
        entries = () if content is None else parse(HoldsFile, content, HOLDS_FILE).holds
    except SettingsError as error:
        return Holds(warning=f"{error}. No holds apply.")
    holds, faults = [], []
    for number, entry in enumerate(entries, start=1):
        try:
            holds.append(validate(DependencyHold, entry, f"{HOLDS_FILE}, hold {number}"))
        except SettingsError as error:
            faults.append(f"{str(error).rstrip('.')}. That hold does not apply.")
    lapsed = [
        LapsedHold(
            package=hold.package, max=hold.max, reason=hold.reason, expires=hold.expires, why=why
        )
        for hold in holds
        if hold.expires is not None and (why := lapse(hold.expires, today))
    ]
    active = [hold for hold in holds if not lapse(hold.expires, today)]
    return Holds(tuple(active), tuple(lapsed), " ".join(faults) or None)


def _cap(hold: DependencyHold) -> tuple[int, ...]:
    return tuple(map(int, hold.max.split(".")))
