"""Telling live advisories from accepted ones."""

from collections.abc import Sequence
from datetime import date

from stores.advisories import Finding, ProjectScan, Suppressed
from stores.errors import SettingsError
from stores.settings.allowlist import ALLOWLIST_FILE, Acceptance, Allowlist
from stores.settings.document import parse
from stores.settings.expiry import lapse

_BY_THE_REGISTRY = "listed in the registry's audit_exceptions"


def sift(
    scan: ProjectScan, allowlist: bytes | None, exceptions: Sequence[str], today: date
) -> ProjectScan:
    """An allowlist that cannot be read accepts nothing."""
    entries: list[Acceptance] = []
    try:
        if allowlist is not None:
            entries += parse(Allowlist, allowlist, ALLOWLIST_FILE).allowed
    except SettingsError as error:
        scan = scan.but(allowlist_warning=f"{str(error).rstrip('.')}. It accepts nothing.")
    entries += [
        Acceptance(cve=name, reason=_BY_THE_REGISTRY) for name in exceptions if name.strip()
    ]
    rulings = [(found, _ruling(found, entries, today)) for found in scan.findings]
    return scan.but(
        findings=tuple(found for found, ruling in rulings if not ruling or ruling.lapsed),
        suppressed=tuple(dict.fromkeys(ruling for _, ruling in rulings if ruling)),
    )


def _ruling(found: Finding, entries: Sequence[Acceptance], today: date) -> Suppressed | None:
    """An active entry under any of its names outweighs a lapsed one."""
    matching = [entry for entry in entries if found.goes_by([entry.cve])]
    for entry in matching:
        if not lapse(entry.expires, today):
            return Suppressed(
                cve=found.cve, reason=entry.reason, status="allowlisted", expires=entry.expires
            )
    for entry in matching:
        return Suppressed(
            cve=found.cve, reason=entry.reason, status="expired", expired_on=entry.expires
        )
    return None
