"""What maintenance may move, what it must leave, and what is for the majors lane."""

from typing import Annotated

from engine.gateways.ecosystems.inventory import Moved
from engine.gateways.ecosystems.names import Ecosystem
from stores.record import Omitted, Record
from stores.settings.registry import UpdatePolicy


class Update(Moved):
    constraint_edit: Annotated[bool, Omitted] = False
    transitive: Annotated[bool, Omitted] = False
    """Any later release that is no major will do as well."""
    security: Annotated[tuple[str, ...], Omitted] = ()
    """The advisories that it removes."""
    beyond_policy: Annotated[bool, Omitted] = False
    overrides_hold: str | None = None
    """The hold's cap."""

    @property
    def remarks(self) -> str:
        how = "constraint edit" if self.constraint_edit else "lockfile only"
        return ", ".join([self.kind, how, *self.notes])

    @property
    def notes(self) -> list[str]:
        said = [
            self.transitive and "transitive",
            self.security and f"fixes {', '.join(self.security)}",
            self.beyond_policy and "beyond the policy ceiling",
            self.overrides_hold
            and f"overrides the hold at {self.overrides_hold}, inside which nothing is fixed",
        ]
        return [str(each) for each in said if each]


class HeldPackage(Record):
    ecosystem: Ecosystem
    manifest: str
    package: str
    current: str
    available: str | None = None
    max: str
    reason: str = ""
    expires: str | None = None
    stale: Annotated[bool, Omitted] = False

    def __str__(self) -> str:
        return f"{self.package} {self.current}" + (f" → {self.available}" if self.available else "")

    @property
    def remarks(self) -> str:
        if self.stale:
            return f"stale hold: locked {self.current} is above cap {self.max}, re-decide"
        until = f" until {self.expires}" if self.expires else ""
        return f"held at {self.max}{until}" + (f": {self.reason}" if self.reason else "")


class UpdateBrief(Record):
    policy: UpdatePolicy
    policy_set: bool
    apply: tuple[Update, ...] = ()
    held_by_policy: tuple[Update, ...] = ()
    held_by_hold: tuple[HeldPackage, ...] = ()
    majors: tuple[Update, ...] = ()
    left_alone: Annotated[tuple[Update, ...], Omitted] = ()
    """What would be among `apply` or `majors` if the project had `all_manifests`."""

    @property
    def tally(self) -> str:
        counts = {
            "to apply": len(self.apply),
            "held": len(self.held_by_policy) + len(self.held_by_hold),
            "for the majors lane": len(self.majors),
            "left alone without all_manifests": len(self.left_alone),
        }
        return ", ".join(f"{count} {what}" for what, count in counts.items() if count)
