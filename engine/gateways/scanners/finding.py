"""One advisory against one locked package."""

from collections.abc import Iterable
from typing import Annotated

from stores.record import Omitted, Record


class Finding(Record):
    cve: str
    """The scanner's own name for the advisory, which need not be a CVE."""
    package: str
    severity: str | None = None
    version: str | None = None
    fix_version: str | None = None
    """The release of `upgrade` that removes the advisory."""
    fix_package: str | None = None
    """The direct dependency to upgrade, where that is not the vulnerable package."""
    fix_package_version: str | None = None
    """As locked now."""
    fix_command: str | None = None
    """The scanner's own remedy. npm can offer one without naming a version."""
    vulnerable_range: str | None = None
    aliases: Annotated[tuple[str, ...], Omitted] = ()
    ecosystem: str | None = None
    lockfile: str | None = None
    """Its path in the repository."""

    @property
    def upgrade(self) -> str:
        return self.fix_package or self.package

    @property
    def upgrade_from(self) -> str | None:
        return self.fix_package_version if self.fix_package else self.version

    @property
    def identity(self) -> tuple[str | None, str, str]:
        """What stays the same while the package moves between affected versions."""
        return self.lockfile, self.package, self.cve

    @property
    def fixable(self) -> bool:
        return bool(self.fix_version or self.fix_command)

    def goes_by(self, names: Iterable[str]) -> bool:
        own = {name.casefold() for name in (self.cve, *self.aliases)}
        return any(name.strip().casefold() in own for name in names)
